#include "output/chrome.hpp"

#include <cmath>
#include <utility>

#include "base/bytes.hpp"
#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/escape.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"
#include "output/json_value.hpp"
#include "output/output.hpp"

namespace lookback::output {
namespace {

class ChromeTrackWriter final : public TrackWriter {
 public:
  ChromeTrackWriter(int fd, Time start) : output_(fd), json_(output_.buffer()), start_(start) {
    json_.open().add("displayTimeUnit", "ns").key("otherData").open();
    json_.add("start_ns", std::to_string(base::nanoseconds_of(start)))
        .close()
        .key("traceEvents")
        .open_array();
  }

  void finish() override {
    output_.end_line();
    json_.close_array().close();
    output_.end_line();
    output_.flush();
  }

 private:
  // The format has no tracks under a thread, so states go on a thread of their own.
  static TrackId states_of(TrackId thread) {
    return {thread.pid, thread.tid ^ std::uint32_t{1} << 30};
  }

  void name_process(std::uint32_t pid, std::string_view name) override {
    metadata("process_name", {pid, 0}, name);
  }

  void name_thread(TrackId thread, std::string_view name) override {
    metadata("thread_name", thread, name);
    if (names_.size() >= kNamesKept) names_.clear();
    names_[model::thread_key(thread.pid, thread.tid)] = name;
  }

  void nested_span(const Record& span) override {
    const Duration duration = span.duration.value_or(Duration{});
    open('X', span, span.time - duration);
    write_microseconds(json_.key("dur"), duration);
    add_flow();
    close_with_arguments(span);
  }

  void free_span(const Record& span) override {
    open_async('b', span, model::start_of(span), ++async_spans_);
    close_with_arguments(span);
    open_async('e', span, span.time, async_spans_);
    json_.close();
    add_anchor(span);
  }

  // Under an id of its own, so that no end can be taken for its end.
  void unended_span(const Record& begin) override {
    open_async('b', begin, begin.time, ++async_spans_);
    close_with_arguments(begin);
    add_anchor(begin);
  }

  // Only a slice of a thread can carry a flow, so an empty one stands for the span's begin.
  void add_anchor(const Record& span) {
    if (!kin().flow_in && !kin().flow_out) return;
    TrackId thread = thread_of(span);
    if (kin().beginner_tid != 0) thread.tid ^= span.origin->tid ^ kin().beginner_tid;
    open('X', span.type->name + ".begin", "flow", thread, model::start_of(span));
    json_.add("dur", 0);
    add_flow();
    json_.close();
  }

  void add_flow() {
    const auto id = kin().flow_in ? kin().flow_in : kin().flow_out;
    if (!id) return;
    json_.add("bind_id", fmt::format("{:#x}", *id));
    if (kin().flow_in) json_.add("flow_in", true);
    if (kin().flow_out) json_.add("flow_out", true);
  }

  void instant(const Record& record) override {
    if (kin().flow_out) return nested_span(record);
    open('i', record, record.time);
    json_.add("s", record.origin->tid == 0 ? "p" : "t");
    close_with_arguments(record);
  }

  void counter(const Record& record) override {
    const Value value = *fields_of(record).begin();
    if (!std::isfinite(value.as_real())) return instant(record);  // JSON has no such number
    open('C', record, record.time);
    json_.key("args").open().key("value");
    const bool is_plain = value.shape() != Shape::boolean && value.field().labels.empty();
    is_plain ? write_value(json_, value) : void(json_.value(value.as_signed()));
    json_.close().close();
  }

  void sample(const Record& record, const model::Sample& /*view*/) override { instant(record); }

  void scheduling(TrackId thread, std::string_view label, Time from, Time until) override {
    if (const auto name = names_.extract(model::thread_key(thread.pid, thread.tid))) {
      metadata("thread_name", states_of(thread), name.mapped() + " state");
    }
    open('X', label, "sched", states_of(thread), from);
    write_microseconds(json_.key("dur"), base::between(from, until));
    json_.close();
  }

  void metadata(std::string_view kind, TrackId thread, std::string_view name) {
    if (name.empty()) return;
    open('M', kind, "__metadata", thread, start_);
    json_.key("args").open().add("name", name).close().close();
  }

  // Each event has a line.
  void open(char phase, std::string_view name, std::string_view category, TrackId thread,
            Time time) {
    json_.separate();
    output_.end_line();
    json_.open().add("ph", std::string_view(&phase, 1)).add("name", name).add("cat", category);
    write_microseconds(json_.add("pid", thread.pid).add("tid", thread.tid).key("ts"),
                       base::between(start_, time));
  }

  void open(char phase, const Record& record, Time time) {
    open(phase, record.type->name, category_of(record), thread_of(record), time);
  }

  void open_async(char phase, const Record& span, Time time, std::uint64_t id) {
    open(phase, span, time);
    json_.key("id2").open().add("local", fmt::format("{:#x}", id)).close();
  }

  static void write_microseconds(base::JsonWriter& json, Duration duration) {
    base::append_decimal(json.separate(),
                         static_cast<std::uint64_t>(std::max(duration, Duration{}).count()), 1000);
  }

  void close_with_arguments(const Record& record) {
    const EventType& type = *record.type;
    json_.key("args").open();
    if (type.kind == Kind::log) {
      json_.add("message", message_of(record));
    } else {
      for (const Value value : fields_of(record)) write_value(json_.key(value.key()), value);
    }
    if (!type.context.empty()) write_object(json_.key("_context"), context_of(record));
    if (type.pairing == Pairing::id) json_.add("_id", std::to_string(record.span));
    if (kin().is_linked) json_.add("_span_id", kin().number);
    if (const auto parent = kin().is_linked ? kin().parent : std::nullopt)
      json_.add("_parent_id", *parent);
    if (record.stack != nullptr) write_stack(json_.key("_stack"), record.stack);
    if (record.truncated) json_.add("_truncated", true);
    json_.add_unless_empty("_missing", missing_edge(record)).close().close();
  }

  static constexpr std::size_t kNamesKept = std::size_t{1} << 16;

  Output output_;
  base::JsonWriter json_;
  Time start_;
  std::uint64_t async_spans_ = 0;
  std::unordered_map<std::uint64_t, std::string> names_;  // not yet given to a thread of states
};

}  // namespace

std::unique_ptr<TrackWriter> chrome_tracks(int fd, Time start) {
  return std::make_unique<ChromeTrackWriter>(fd, start);
}

}  // namespace lookback::output
