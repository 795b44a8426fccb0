// --probe: a span for each call of a function, in a program that was not built for it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/console.hpp"
#include "base/units.hpp"
#include "filter/mistake.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/traced_source.hpp"
#include "sources/probes/function_probes.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

using symbols::NameFit;

// The kernel takes tens of milliseconds to remove each probe, and the program runs slower till
// then.
constexpr std::size_t kMostFunctions = 128;

struct Match {
  ProbedFile* file = nullptr;
  std::map<std::uint64_t, symbols::ElfSymbol> functions{};  // by address
};

// In the first file that has any, and by their whole names if any file has such.
Match find_functions(const std::vector<ProbedFile*>& files, const std::string& pattern) {
  Match unqualified;
  for (ProbedFile* const file : files) {
    Match whole{file};
    const bool needs_unqualified = unqualified.functions.empty();
    if (needs_unqualified) unqualified.file = file;
    for (const symbols::ElfSymbol& symbol : file->functions()) {
      // The rest of a function whose start was inlined. Its calls would count twice, or be
      // mistimed.
      if (std::string_view(symbol.name).find(".part.") != std::string_view::npos &&
          symbol.name != pattern)
        continue;
      const NameFit fit = symbols::fit_of_name(symbol.name, pattern);
      if (fit == NameFit::whole) whole.functions.emplace(symbol.entry.st_value, symbol);
      if (fit == NameFit::unqualified && needs_unqualified)
        unqualified.functions.emplace(symbol.entry.st_value, symbol);
    }
    // The program's own db::read is meant, and not libc's read.
    if (!whole.functions.empty() &&
        (unqualified.functions.empty() || unqualified.file == file || !file->is_runtime()))
      return whole;
  }
  return unqualified;
}

std::map<std::string, std::size_t> inlined_copies(ProbedFile& file, const std::string& pattern,
                                                  NameFit least) {
  return file.debug_info().count_inlined(
      [&](std::string_view name) { return symbols::fit_of_name(name, pattern) >= least; });
}

[[noreturn]] void refuse_missing(const WantedProbe& wanted, const std::vector<ProbedFile*>& files) {
  std::set<std::string> names;
  for (ProbedFile* const file : files) {
    if (file->is_runtime() && files.size() > 1) continue;
    for (const auto& [name, count] : inlined_copies(*file, wanted.pattern, NameFit::unqualified)) {
      throw UsageError(
          fmt::format("--probe: {} is inlined wherever it is called, in {}, so there is no call to "
                      "probe. Probe "
                      "a function that calls it",
                      name, base::count_text(count, "place")));
    }
    if (!names.empty()) continue;
    for (const symbols::ElfSymbol& symbol : file->functions())
      names.insert(symbols::plain_name(symbol.name));
  }
  const auto nearest = filter::nearest(wanted.pattern, names);
  throw UsageError(fmt::format(
      "--probe: no function '{}' is in {}{}. 'lookback list --probes' shows what there is. A "
      "stripped file needs its debug package, and one that is loaded or run later is given as "
      "PATH:{}",
      wanted.pattern,
      files.empty() ? "the program, which is a script or can't be read"
                    : files.front()->path() + (files.size() > 1 ? " or its libraries" : ""),
      nearest ? fmt::format("; the nearest is '{}'", *nearest) : "", wanted.pattern));
}

class ProbeSource final : public TracedSource {
 public:
  void declare(base::Parser& parser) override {
    parser.repeated_option("--probe", "FUNCTION", texts_,
                           "A span for each call: '[NAME=][FILE:]FUNCTION[(ARG,...)]', with a "
                           "parameter's name or such as arg0:str for ARG");
  }

  std::optional<Needs> check(bool /*has_command*/) override {
    wanted_ = parse_probes(ProbeKind::function, texts_);
    if (wanted_.empty()) return std::nullopt;
    return Needs{.option = "--probe", .from_outside = true};
  }

  void join(Recording& recording) override {
    use_tracer(recording);
    probes_.emplace(recording);
    files_.emplace(recording.modules.notes());
  }

  bool start(const Target& target, Recording& /*recording*/) override {
    std::vector<ProbedFile*> files = files_.value().of(target);
    const std::vector<ProbedFile*> loaded = files;
    for (const WantedProbe& wanted : wanted_) {
      ProbedFile& file = add(wanted, files_.value().named(wanted.file, loaded));
      if (std::ranges::count(files, &file) != 0) continue;
      // It may be another program, with a runtime of its own.
      for (ProbedFile* const more : files_.value().of({0, file.path(), false}))
        files.push_back(more);
      files.push_back(&file);
    }
    for (ProbedFile* const file : files) probes_.value().add_leaps(*file);
    probes_.value().follow(target, files);
    return true;
  }

  void summarise(RecordingSummary& summary) const override {
    count_processes(summary);
    summary.lines +=
        fmt::format("\n  probes   {} of {}", base::count_text(probes_.value().calls(), "call"),
                    base::count_text(probes_.value().functions(), "function"));
    if (probes_.value().calls() == 0) return;
    summary.next_step = "stats";
  }

  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override {
    return {examine_uprobes()};
  }

 private:
  ProbedFile& add(const WantedProbe& wanted, const std::vector<ProbedFile*>& files) {
    // Several processes of one program need it looked up only once.
    ProbedFile*& known = found_[{&wanted, files}];
    if (known != nullptr) return *known;
    const Match match = find_functions(files, wanted.pattern);
    if (match.functions.empty()) refuse_missing(wanted, files);
    if (match.functions.size() > kMostFunctions) {
      throw UsageError(fmt::format("--probe: '{}' matches {} functions, and the most is {}",
                                   wanted.pattern, match.functions.size(), kMostFunctions));
    }
    std::vector<std::string> refusals;
    std::set<std::string> names;
    for (const auto& [address, symbol] : match.functions) {
      const std::string name = symbols::plain_name(symbol.name);
      try {
        add_function(*match.file, symbol, wanted);
        names.insert(name);
      } catch (const Error& error) {
        refusals.push_back(fmt::format("{} can't be probed: {}", name, error.what()));
      }
    }
    if (names.empty()) throw UsageError("--probe: " + refusals.front());
    for (const std::string& refusal : refusals) say_once(refusal);
    for (const auto& [name, count] :
         inlined_copies(*match.file, wanted.pattern, NameFit::unqualified)) {
      if (names.contains(name))
        say_once(fmt::format("{} is also inlined in {}, and those calls are not seen", name,
                             base::count_text(count, "place")));
    }
    return *(known = match.file);
  }

  void add_function(ProbedFile& file, const symbols::ElfSymbol& symbol, const WantedProbe& wanted) {
    // Beside such a symbol there may be a plain one, which only old programs use.
    const std::string name = symbols::plain_name(symbol.name);
    if (std::ranges::any_of(file.functions(), [&name](const symbols::ElfSymbol& each) {
          return GELF_ST_TYPE(each.entry.st_info) == STT_GNU_IFUNC &&
                 symbols::plain_name(each.name) == name;
        }))
      throw Error("the loader picks one of several versions of it, which have names of their own");
    const FunctionCode code = read_function(file, symbol.entry.st_value);
    const EntryValues values = find_values(file, symbol.entry.st_value, code,
                                           wanted.values.value_or(std::vector<WantedValue>()));
    const bool is_glob =
        wanted.pattern.find_first_of("*?[") != std::string::npos || wanted.pattern == symbol.name;
    // A span is named as it was asked for, so that the same word finds it again.
    std::string span = !wanted.name.empty() ? wanted.name : is_glob ? name : wanted.pattern;
    // `delete` calls this one, which calls the plain destructor and then frees the object.
    if (name.find('~') != std::string::npos && std::string_view(symbol.name).ends_with("D0Ev"))
      span += ".deleting";
    if (!probes_.value().add_function(file, span, code, values))
      throw Error(
          "it is probed already, with another name or other values, or shares its code with a "
          "function that is");
    for (const symbols::ElfSymbol& other : file.functions()) {
      const bool is_local = GELF_ST_BIND(other.entry.st_info) == STB_LOCAL &&
                            GELF_ST_BIND(symbol.entry.st_info) == STB_LOCAL;
      if (is_local && other.entry.st_value == symbol.entry.st_value && !file.is_runtime() &&
          symbols::plain_name(other.name) != name)
        say_once(fmt::format("{} shares its code with {}, whose calls count too", name,
                             symbols::plain_name(other.name)));
    }
    std::set<std::string> targets;
    for (const FunctionCode::Exit& exit : code.exits) {
      if (exit.is_tail_call) targets.insert(exit.target.empty() ? "another function" : exit.target);
    }
    if (targets.empty()) return;
    say_once(fmt::format(
        "{} may end by jumping to {}. Such a span ends at the jump, and has left_by=tail_call",
        name, fmt::join(targets, " or ")));
  }

  void say_once(const std::string& text) {
    if (said_.insert(text).second) base::say(text);
  }

  std::vector<std::string> texts_;
  std::vector<WantedProbe> wanted_;
  std::optional<ProbedFiles> files_;
  std::optional<FunctionProbes> probes_;
  std::map<std::pair<const WantedProbe*, std::vector<ProbedFile*>>, ProbedFile*> found_;
  std::set<std::string> said_;
};

}  // namespace

std::unique_ptr<DataSource> probe_source() { return std::make_unique<ProbeSource>(); }

}  // namespace lookback::sources
