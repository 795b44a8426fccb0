// --branches: from compiled-in blocks, which come through the program's buffer, or from outside, by
// stepping or from the CPU's own records.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <list>

#include <lookback/detail/code.hpp>

#include "base/console.hpp"
#include "base/units.hpp"
#include "filter/text.hpp"
#include "sources/all_sources.hpp"
#include "sources/branches/branch_records.hpp"
#include "sources/branches/branch_stream.hpp"
#include "sources/branches/hardware_branches.hpp"
#include "sources/perf/permissions.hpp"

namespace lookback::sources {
namespace {

// By BranchSource.
constexpr std::array<std::string_view, 5> kBranchSources{"auto", "compiled", "hardware", "stepping",
                                                         "sampled"};
constexpr std::array<std::string_view, 5> kBranchSourceTexts{
    "", "from compiled-in blocks", "from the CPU's branch trace store", "by stepping",
    "from the CPU's last-branch records"};

// The branches of one target, taken from outside.
struct Traced {
  Traced(const BranchRequest& request, Recording& recording)
      : records(recording.modules, recording.epoch_offset) {
    if (request.options.source == BranchSource::stepping) {
      stream = start_stepping(request);
    } else {
      stream = start_hardware_branches(request);
      stream->watch_with(pump.emplace(recording.wake));
      if (!request.from_its_exec) records.learn_of(request.target.id);
    }
    stream->set_running(true);
  }

  void drain(Sink& sink) {
    std::vector<PerfMessage> messages;
    stream->collect(messages);
    for (const PerfMessage& message : messages) records.write(message, sink);
    for (const std::string& note : stream->take_notes()) base::say(note);
  }

  BranchRecords records;
  std::unique_ptr<BranchStream> stream;
  std::optional<Pump> pump;
};

DoctorLine examine_stepping() {
  if (const std::string_view why = why_no_stepping(); !why.empty()) {
    return {"stepping", "no", std::string(why), "build with -fsanitize-coverage=trace-pc"};
  }
  const DoctorLine ptrace = examine_ptrace();
  if (ptrace.advice.empty()) return {"stepping", "ok", "--branches and --within, on any program"};
  return {"stepping", "no", ptrace.fact, "set it to 1, or compile the blocks in"};
}

DoctorLine examine_hardware(const char* subject, BranchSource source) {
  const bool is_store = source == BranchSource::hardware;
  if ((is_store && !has_branch_store()) || refusal_of(branch_attributes({.source = source}))) {
    return {subject, "no", "none can be used; this path has not been run on hardware",
            "--branches steps instead, or reads compiled-in blocks"};
  }
  return {subject, "ok",
          fmt::format("--branch-source {}; this path has not been run on hardware",
                      is_store ? "hardware" : "sampled")};
}

class BranchesSource final : public DataSource {
 public:
  void declare(base::Parser& parser) override {
    parser.flag("--branches", is_on_, "Record each taken branch");
    parser.option("--within", "FUNCTION", within_,
                  "With --branches: step only inside this function and what it calls");
    parser.option("--branch-source", "SOURCE", source_,
                  "auto (the default), compiled, hardware, stepping or sampled");
  }

  std::optional<Needs> check(bool /*has_command*/) override {
    if (!is_on_ && !within_ && !source_) return std::nullopt;
    if (!is_on_)
      throw UsageError(
          fmt::format("{} needs --branches", within_ ? "--within" : "--branch-source"));
    if (within_) {
      std::string_view name = filter::trim(*within_);
      if (name.ends_with("()") && !name.ends_with("operator()")) name.remove_suffix(2);
      if (name.empty()) throw UsageError("--within has an empty value");
      options_.within = name;
    }
    options_.source = static_cast<BranchSource>(
        base::choice_value("--branch-source", source_.value_or("auto"), kBranchSources));
    if (within_) choose_source(options_, "");
    return Needs{
        .option = "--branches", .from_outside = true, .ptrace = true, .every_record = true};
  }

  void prepare(Setup& setup) const override {
    // Two sources would tell of each branch twice.
    const bool is_other = within_ || options_.source > BranchSource::compiled;
    setup.rules.add({is_other ? settings::Action::disable : settings::Action::toggle,
                     detail::code::kBranchName});
  }

  bool start(const Target& target, Recording& recording) override {
    BranchRequest request{TracerTarget::process(target.pid), options_, /*with_children=*/true,
                          target.program.has_value()};
    const BranchSource source = request.options.source =
        choose_source(options_, target.program.value_or(fmt::format("/proc/{}/exe", target.pid)));
    const std::string_view text = kBranchSourceTexts.at(static_cast<std::size_t>(source));
    if (std::ranges::count(chosen_, text) == 0) chosen_.push_back(text);
    if (source != BranchSource::compiled) traced_.emplace_back(request, recording);
    return true;
  }

  void drain(Sink& sink) override {
    for (Traced& traced : traced_) traced.drain(sink);
  }

  const Record& pass(const Record& record) override {
    if (record.type->kind == Kind::branch) ++count_;
    return record;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  void finish(Sink& sink) override {
    for (Traced& traced : traced_) {
      traced.pump.reset();
      traced.stream->set_running(false);
      traced.drain(sink);
      traced.stream.reset();
    }
  }

  void summarise(RecordingSummary& summary) const override {
    std::size_t processes = 0;
    for (const Traced& traced : traced_) processes += traced.records.processes();
    summary.processes = std::max(summary.processes, processes);
    summary.lines +=
        fmt::format("\n  branches {} {}{}", base::count_text(count_), fmt::join(chosen_, " and "),
                    within_ ? ", within " + options_.within : "");
  }

  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override {
    return {examine_stepping(), examine_hardware("branch trace store", BranchSource::hardware),
            examine_hardware("last-branch records", BranchSource::sampled)};
  }

 private:
  bool is_on_ = false;
  base::Option within_;
  base::Option source_;
  BranchOptions options_;
  std::vector<std::string_view> chosen_;
  std::list<Traced> traced_;
  std::uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<DataSource> branches_source() { return std::make_unique<BranchesSource>(); }

}  // namespace lookback::sources
