// --usdt: the probes that a program's authors have put into it, as events.
#include <fmt/format.h>

#include "base/console.hpp"
#include "base/units.hpp"
#include "filter/glob.hpp"
#include "filter/mistake.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/traced_source.hpp"
#include "sources/probes/probe_text.hpp"
#include "sources/probes/usdt_notes.hpp"

namespace lookback::sources {
namespace {

// DTrace shows two underscores as a dash, and so do the programs' manuals.
bool is_match(std::string pattern, std::string_view name) {
  for (std::size_t at = 1; (at = pattern.find('-', at)) < pattern.find('[');)
    pattern.replace(at, 1, "__");
  if (pattern.find(':') == std::string::npos) name.remove_prefix(name.find(':') + 1);
  return filter::glob_matches(pattern, name);
}

class UsdtProbes final : public Uprobes {
 public:
  using Uprobes::Uprobes;

  void add(ProbedFile& file, const UsdtNote& note, const WantedProbe& wanted) {
    const auto [first, is_new] = added_.try_emplace({&file, note.address}, &wanted);
    if (first->second != &wanted && (!wanted.name.empty() || wanted.values))
      throw UsageError(fmt::format("--usdt: both '{}' and '{}' name {}", first->second->text,
                                   wanted.text, note.name));
    if (!is_new) return;
    ProbeSite site{&file, note.address, note.semaphore, values_for(file, note, wanted), note.name};
    EventType type{.name = wanted.name.empty() ? note.name : wanted.name};
    for (const ProbeValue& value : site.values) type.fields.push_back(value.field);
    types_.push_back(&intern(std::move(type)));
    add_site(std::move(site));
  }

  [[nodiscard]] std::size_t count() const { return types_.size(); }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  std::vector<ProbeValue> values_for(ProbedFile& file, const UsdtNote& note,
                                     const WantedProbe& probe) {
    std::vector<WantedValue> all;
    for (std::size_t position = 0; position < note.arguments.size(); ++position)
      all.push_back({fmt::format("arg{}", position), fmt::format("arg{}", position)});
    std::vector<ProbeValue> values;
    for (const WantedValue& wanted : probe.values.value_or(all)) {
      const std::size_t position = wanted.position().value_or(SIZE_MAX);
      if (position >= all.size()) {
        throw UsageError(fmt::format("--usdt: {} has no '{}'. It has {}, named from arg0 on",
                                     note.name, wanted.name,
                                     base::count_text(all.size(), "argument")));
      }
      std::optional<ProbeValue> value = value_of_argument(file, note, position);
      if (!value) {
        const std::string text =
            fmt::format("{} of {} is left out, because the kernel can't fetch {}", wanted.name,
                        note.name, note.arguments[position]);
        if (said_.insert(text).second) base::say(text);
        continue;
      }
      // The bytes beyond a narrow argument are not its own.
      if (wanted.type &&
          (wanted.type->size <= value->field.size || wanted.type->shape == Shape::text))
        value->field = *wanted.type;
      value->field.key = wanted.key;
      values.push_back(std::move(*value));
    }
    return values;
  }

  void on_hit(const ThreadMoment& at, std::size_t site, const ProbeHit& hit, Sink& sink) override {
    fields_.clear();
    const bool is_whole = hit.append_values(0, SIZE_MAX, fields_);
    ++hits_;
    tasks().emit(at, Tasks::Writer::probes,
                 {.type = types_[site], .fields = fields_.bytes(), .truncated = !is_whole}, sink);
  }

  std::map<std::pair<const ProbedFile*, std::uint64_t>, const WantedProbe*> added_;
  std::vector<const EventType*> types_;  // by site
  std::set<std::string> said_;
  base::ByteBuffer fields_;
  std::uint64_t hits_ = 0;
};

class UsdtSource final : public TracedSource {
 public:
  void declare(base::Parser& parser) override {
    parser.repeated_option("--usdt", "GLOBS", texts_,
                           "Record USDT probes, such as 'python:*' or 'app:query(sql=arg0:str)'");
  }

  std::optional<Needs> check(bool /*has_command*/) override {
    wanted_ = parse_probes(ProbeKind::usdt, texts_);
    if (wanted_.empty()) return std::nullopt;
    // Where several name a probe, one that says which values to record wins.
    std::ranges::stable_sort(
        wanted_, {}, [](const WantedProbe& each) { return !each.values && each.name.empty(); });
    return Needs{.option = "--usdt", .from_outside = true};
  }

  void join(Recording& recording) override {
    use_tracer(recording);
    probes_.emplace(recording);
    files_.emplace(recording.modules.notes());
  }

  bool start(const Target& target, Recording& /*recording*/) override {
    const std::vector<ProbedFile*> loaded = files_.value().of(target);
    std::vector<ProbedFile*> probed;
    for (const WantedProbe& wanted : wanted_) {
      if (!wanted.pattern.starts_with('-'))
        add(wanted, files_.value().named(wanted.file, loaded), probed);
    }
    if (probed.empty()) throw UsageError("--usdt: every probe is left out");
    probes_.value().follow(target, probed);
    return true;
  }

  void summarise(RecordingSummary& summary) const override {
    count_processes(summary);
    summary.lines +=
        fmt::format("\n  usdt     {} in {}", base::count_text(probes_.value().hits(), "hit"),
                    base::count_text(probes_.value().count(), "place"));
  }

 private:
  [[nodiscard]] bool is_left_out(const UsdtNote& note) const {
    return std::ranges::any_of(wanted_, [&note](const WantedProbe& each) {
      return each.pattern.starts_with('-') && is_match(each.pattern.substr(1), note.name);
    });
  }

  void add(const WantedProbe& wanted, const std::vector<ProbedFile*>& files,
           std::vector<ProbedFile*>& probed) {
    std::set<std::string> names;
    bool has_match = false;
    for (ProbedFile* const file : files) {
      for (const UsdtNote& note : usdt_notes_in(file->elf())) {
        names.insert(note.name);
        if (!is_match(wanted.pattern, note.name)) continue;
        has_match = true;
        if (is_left_out(note)) continue;
        probes_.value().add(*file, note, wanted);
        probed.push_back(file);
      }
    }
    if (has_match) return;
    const auto nearest = filter::nearest(wanted.pattern, names);
    throw UsageError(fmt::format(
        "--usdt: '{}' matches no probe in the program or its libraries{}. 'lookback list --probes' "
        "shows them",
        wanted.pattern, nearest ? fmt::format("; the nearest is '{}'", *nearest) : ""));
  }

  std::vector<std::string> texts_;
  std::vector<WantedProbe> wanted_;
  std::optional<ProbedFiles> files_;
  std::optional<UsdtProbes> probes_;
};

}  // namespace

std::unique_ptr<DataSource> usdt_source() { return std::make_unique<UsdtSource>(); }

}  // namespace lookback::sources
