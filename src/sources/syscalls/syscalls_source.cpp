// --syscalls: a span for each system call.
#include <fmt/format.h>

#include <unordered_set>

#include "base/units.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/permissions.hpp"
#include "sources/perf/traced_source.hpp"
#include "sources/selected_names.hpp"
#include "sources/syscalls/call_tracker.hpp"
#include "sources/syscalls/numbers.hpp"

namespace lookback::sources {
namespace {

class SyscallsSource final : public TracedSource, private CallObserver {
 public:
  void declare(base::Parser& parser) override {
    parser.flag_with_value("--syscalls", "GLOBS", globs_,
                           "Record system calls as spans: all, or as in --syscalls='open*,fsync'");
  }

  std::optional<Needs> check(bool /*has_command*/) override {
    if (!globs_) return std::nullopt;
    if (*globs_ != "*") select(*globs_);
    return Needs{.option = "--syscalls", .from_outside = true};
  }

  void join(Recording& recording) override {
    calls_ = &recording.shared<CallTracker>();
    calls_->expect_spans();
    calls_->add_observer(*this);
    use_tracer(recording).tasks().record_exits();
  }

  bool start(const Target& target, Recording& /*recording*/) override {
    calls_->follow(target, numbers_);
    return true;
  }

  void summarise(RecordingSummary& summary) const override {
    count_processes(summary);
    summary.lines += fmt::format("\n  syscalls {}", base::count_text(count_));
    if (without_path_ != 0)
      summary.lines += fmt::format(", {} without their path", base::count_text(without_path_));
    if (summary.next_step.empty()) summary.next_step = "stats";
  }

  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override {
    const auto why = refusal_of_bpf();
    return {examine_tracepoints("system calls", "raw_syscalls:sys_enter", "--syscalls"),
            why ? DoctorLine{"their paths", "no", *why, "needs CAP_BPF and CAP_PERFMON"}
                : DoctorLine{"their paths", "ok", "copied by BPF, for --syscalls and --waits"}};
  }

 private:
  using Is = model::SystemCall::Argument::Is;

  struct Open {
    bool is_open = false;
    std::uint32_t number = 0;
    std::size_t texts = 0;  // that its begin has
  };

  void select(std::string globs) {
    // They may be given as the spans are named.
    for (std::size_t at = 0; (at = globs.find(model::kSystemCallPrefix)) != std::string::npos;)
      globs.erase(at, model::kSystemCallPrefix.size());
    std::vector<std::string> all;
    for (const NumberedCall& call : numbered_calls()) all.emplace_back(call.name);
    for (const std::string& name : selected_names("--syscalls", globs, all, "system call")) {
      selected_.insert(&model::system_call_named(name));
      numbers_.push_back(std::ranges::find(numbered_calls(), name, &NumberedCall::name)->number);
    }
  }

  void add_texts(const CallInProgress& call, std::size_t first) {
    for (const auto& argument : call.call->arguments) {
      for (const auto& [place, text] : std::span(call.texts).subspan(first)) {
        if (place == argument.place) draft_.add_text(argument.key.c_str(), text);
      }
    }
  }

  void on_entry(const ThreadMoment& at, const CallInProgress& call, Sink& sink) override {
    Open& open = open_[at.tid];
    open.is_open = selected_.empty() || selected_.contains(call.call);
    if (!open.is_open) return;
    draft_.start(call.call->begin);
    add_texts(call, 0);
    const auto* const descriptor = call.call->first(Is::descriptor);
    for (const auto& argument : call.call->arguments) {
      if (argument.is == Is::path || argument.is == Is::socket_address) continue;
      model::add_number(draft_, argument, call.arguments.at(argument.place));
      if (const auto fd = &argument == descriptor ? call.descriptor() : std::nullopt)
        draft_.add_text("file", calls_->descriptors().find(at, *fd).name);
    }
    open.texts = call.texts.size();
    ++count_;
    write(at, ++open.number, sink);
  }

  void on_exit(const ThreadMoment& at, const CallInProgress& call,
               std::optional<std::int64_t> result, Sink& sink) override {
    const auto found = open_.find(at.tid);
    if (found == open_.end()) return;
    const Open open = std::exchange(found->second, {.number = found->second.number});
    if (!result) open_.erase(found);
    if (call.call == nullptr || !open.is_open) return;
    draft_.start(call.call->end);
    add_texts(call, open.texts);
    if (result) model::add_result(draft_, *result);
    const auto* const path = call.call->first(Is::path);
    if (path != nullptr && call.texts.empty() && call.arguments.at(path->place) != 0)
      ++without_path_;
    write(at, open.number, sink);
  }

  void write(const ThreadMoment& at, std::uint32_t number, Sink& sink) {
    Record record{.span = number};
    draft_.finish(record);
    tracer().tasks().emit(at, Tasks::Writer::probes, record, sink);
  }

  base::Option globs_;
  std::unordered_set<const model::SystemCall*> selected_;  // empty for all
  std::vector<std::int64_t> numbers_;
  CallTracker* calls_ = nullptr;
  std::unordered_map<std::uint32_t, Open> open_;  // by tid
  model::Draft draft_;
  std::uint64_t count_ = 0;
  std::uint64_t without_path_ = 0;
};

}  // namespace

std::unique_ptr<DataSource> syscalls_source() { return std::make_unique<SyscallsSource>(); }

}  // namespace lookback::sources
