#include "cli/record_branches.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include <lookback/detail/code.hpp>

#include "capture/wording.hpp"
#include "cli/addons.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "filter/text.hpp"
#include "model/branches.hpp"
#include "tracers/branch_records.hpp"
#include "tracers/branch_stream.hpp"

namespace lookback::cli {
namespace {

// By BranchSource.
constexpr std::array<std::string_view, 5> kBranchSources{"auto", "compiled", "hardware", "stepping",
                                                         "sampled"};
constexpr std::array<std::string_view, 5> kBranchSourceTexts{
    "", "from compiled-in blocks", "from the CPU's branch trace store", "by stepping",
    "from the CPU's last-branch records"};

}  // namespace

class RecordBranches::Feed final : public capture::Feed {
 public:
  Feed(const tracers::BranchRequest& request, symbols::Modules& modules,
       capture::Recorder& recorder)
      : records_(modules, recorder.epoch_offset()) {
    if (request.options.source == BranchSource::stepping) {
      stream_ = tracers::start_stepping(request);
    } else {
      stream_ = tracers::start_hardware_branches(request);
      stream_->watch_with(pump_.emplace([&recorder] { recorder.wake(); }));
      if (!request.from_its_exec) records_.learn_of(request.target.id);
    }
    stream_->set_running(true);
  }

  void drain(Sink& sink) override {
    std::vector<tracers::PerfMessage> messages;
    stream_->collect(messages);
    for (const tracers::PerfMessage& message : messages) records_.write(message, sink);
    for (const std::string& note : stream_->take_notes()) say(note);
  }

  void finish(Sink& sink) override {
    pump_.reset();
    stream_->set_running(false);
    drain(sink);
    stream_.reset();
  }

  [[nodiscard]] std::size_t processes() const { return records_.processes(); }

 private:
  tracers::BranchRecords records_;
  std::unique_ptr<tracers::BranchStream> stream_;
  std::optional<tracers::Pump> pump_;
};

class RecordBranches::Counter final : public Sink {
 public:
  Counter(RecordBranches& owner, std::unique_ptr<Sink> sink)
      : owner_(owner), sink_(std::move(sink)) {}

  void write(const Record& record) override {
    if (record.type->kind == Kind::branch) ++owner_.branch_count_;
    if (record.type->kind == Kind::begin && model::is_call(*record.type)) ++owner_.call_count_;
    sink_->write(record);
  }
  void flush() override { sink_->flush(); }
  void finish() override { sink_->finish(); }

 private:
  RecordBranches& owner_;
  std::unique_ptr<Sink> sink_;
};

void RecordBranches::declare(Parser& parser) {
  parser.flag("--functions", functions_,
              "Record each call in a program built with -finstrument-functions");
  parser.option("--depth", "N", depth_, "With --functions: only the outermost N levels of calls");
  parser.flag("--branches", branches_, "Record each taken branch");
  parser.option("--within", "FUNCTION", within_,
                "With --branches: step only inside this function and what it calls");
  parser.option("--branch-source", "SOURCE", source_,
                "auto (the default), compiled, hardware, stepping or sampled");
}

void RecordBranches::check() {
  if ((within_ || source_) && !branches_) {
    throw UsageError(fmt::format("{} needs --branches", within_ ? "--within" : "--branch-source"));
  }
  if (depth_ && !functions_) throw UsageError("--depth needs --functions");
  if (depth_) {
    depth_filter_ =
        recording_filter(fmt::format("depth <= {}", count_value("--depth", *depth_, 1)));
  }
  if (within_) {
    std::string_view name = filter::trim(*within_);
    if (name.ends_with("()") && !name.ends_with("operator()")) name.remove_suffix(2);
    if (name.empty()) throw UsageError("--within has an empty value");
    options_.within = name;
  }
  options_.source = static_cast<BranchSource>(
      choice_value("--branch-source", source_.value_or("auto"), kBranchSources));
  if (within_) tracers::choose_source(options_, "");
}

std::vector<std::filesystem::path> RecordBranches::libraries() const {
  if (!functions_) return {};
  return {find_addon("functions")};
}

void RecordBranches::add_rules(capture::RuleList& rules) const {
  // --filter is about the program's own fields.
  if (functions_) {
    rules.add({settings::Action::filter, detail::code::kAllCalls, settings::kAnyChannel, 0,
               depth_filter_});
  }
  if (!branches_) return;
  // Two sources would tell of each branch twice.
  const bool is_other = !options_.within.empty() || options_.source > BranchSource::compiled;
  rules.add(
      {is_other ? settings::Action::disable : settings::Action::toggle, detail::code::kBranchName});
}

void RecordBranches::start(int pid, const Option& program, capture::Recorder& recorder) {
  if (!branches_) return;
  tracers::BranchRequest request{TracerTarget::process(pid), options_, /*with_children=*/true,
                                 program.has_value()};
  const BranchSource source = request.options.source =
      tracers::choose_source(options_, program.value_or(fmt::format("/proc/{}/exe", pid)));
  if (std::ranges::count(chosen_, source) == 0) chosen_.push_back(source);
  if (source == BranchSource::compiled) return;
  auto feed = std::make_unique<Feed>(request, modules_, recorder);
  feeds_.push_back(feed.get());
  recorder.add(std::move(feed));
}

std::unique_ptr<Sink> RecordBranches::with_counts(std::unique_ptr<Sink> sink) {
  if (!branches_ && !functions_) return sink;
  return std::make_unique<Counter>(*this, std::move(sink));
}

std::size_t RecordBranches::process_count() const {
  std::size_t count = 0;
  for (const Feed* feed : feeds_) count += feed->processes();
  return count;
}

std::string RecordBranches::summary() const {
  std::string text;
  if (branches_) {
    std::vector<std::string_view> sources;
    sources.reserve(chosen_.size());
    for (const BranchSource source : chosen_) {
      sources.push_back(kBranchSourceTexts.at(static_cast<std::size_t>(source)));
    }
    text += fmt::format("\n  branches {} {}{}", capture::count_text(branch_count_),
                        fmt::join(sources, " and "), within_ ? ", within " + options_.within : "");
  }
  if (functions_) {
    text += fmt::format("\n  calls    {}{}", capture::count_text(call_count_),
                        call_count_ == 0 ? ": is the program built with -finstrument-functions, "
                                           "and either dynamic or linked with Lookback?"
                                         : "");
  }
  return text;
}

}  // namespace lookback::cli
