#include "sources/probes/inventory.hpp"

#include <fmt/format.h>

#include <set>

#include "base/escape.hpp"
#include "base/units.hpp"
#include "filter/site_globs.hpp"
#include "sources/probes/parameters.hpp"
#include "sources/probes/usdt_notes.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

std::vector<std::string> arguments_of(const UsdtNote& note) {
  std::vector<std::string> texts;
  for (const std::string& argument : note.arguments) {
    const Field type = type_of_argument(argument);
    const char letter = type.shape == Shape::signed_int ? 'i'
                        : type.shape == Shape::real     ? 'f'
                                                        : 'u';
    texts.push_back(fmt::format("arg{}:{}{}", texts.size(), letter, 8 * type.size));
  }
  return texts;
}

}  // namespace

std::vector<Probeable> find_probeable(const Target& target, std::string_view globs) {
  symbols::Notes notes;
  ProbedFiles all(notes);
  const std::vector<ProbedFile*> files = all.of(target);
  if (files.empty()) {
    throw Error(target.program
                    ? fmt::format("{} is no program or library", *target.program)
                    : fmt::format("pid {} is not running, or is another user's", target.pid));
  }
  const auto is_wanted = [globs](const std::string& name) {
    return globs.empty() || filter::selects(globs, {name, ""});
  };
  std::set<Probeable> found;
  for (ProbedFile* const file : files) {
    for (const UsdtNote& note : usdt_notes_in(file->elf())) {
      if (is_wanted(note.name))
        found.insert({Probeable::Is::usdt, file->path(), note.name, arguments_of(note)});
    }
    if (globs.empty() && file != files.front()) continue;
    for (const auto& [entry, symbol] : file->functions()) {
      const std::string name = symbols::plain_name(symbol);
      const std::string_view stored = symbol;
      if (entry.st_size == 0 || GELF_ST_TYPE(entry.st_info) != STT_FUNC ||
          stored.find(".cold") != std::string_view::npos ||
          stored.find(".part.") != std::string_view::npos ||
          !(is_wanted(name) || symbols::fit_of_name(symbol, globs) != symbols::NameFit::none)) {
        continue;
      }
      found.insert(
          {Probeable::Is::function, file->path(), name, parameter_names(*file, entry.st_value)});
    }
  }
  return {found.begin(), found.end()};
}

std::string advice_on_other_probes(const Target& target) {
  symbols::Notes notes;
  ProbedFiles all(notes);
  for (const ProbedFile* const file : all.of(target)) {
    if (file->is_runtime() || file->is_named("liblttng-ust*")) continue;
    if (file->elf().section("lttng_ust_tracepoints") != nullptr ||
        file->elf().section("__tracepoints") != nullptr) {
      return fmt::format(
          "{} has LTTng's tracepoints, which only LTTng's own library records. Build it with "
          "Lookback's LTTng headers, or record it with LTTng and give that trace to lookback",
          file->path());
    }
    const std::vector<UsdtNote> probes = usdt_notes_in(file->elf());
    if (probes.empty()) continue;
    const std::string& first = probes.front().name;
    return fmt::format(
        "{} has {}. 'lookback list --probes {}' shows them, and --usdt '{}:*' records them",
        file->path(), base::count_text(probes.size(), "USDT probe"), base::shell_word(file->path()),
        first.substr(0, first.find(':')));
  }
  return {};
}

}  // namespace lookback::sources
