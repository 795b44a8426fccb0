#include "export/chrome.hpp"

#include <cmath>
#include <utility>

#include "export/digits.hpp"
#include "export/escape.hpp"
#include "export/json_value.hpp"
#include "export/output.hpp"
#include "model/bytes.hpp"
#include "model/durations.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"

namespace lookback::exporting {
namespace {

class ChromeTimeline final : public Timeline {
 public:
  ChromeTimeline(int fd, Time start) : output_(fd), out_(output_.buffer()), start_(start) {
    out_.append(R"({"displayTimeUnit":"ns","otherData":{"start_ns":")");
    append_number(out_, model::nanoseconds_of(start));
    out_.append(R"("},"traceEvents":[)");
  }

  void flush() override { output_.flush(); }

 private:
  // The format has no tracks under a thread, so states go on a thread of their own.
  static TimelineThread states_of(TimelineThread thread) {
    return {thread.pid, thread.tid ^ std::uint32_t{1} << 30};
  }

  void name_process(std::uint32_t pid, std::string_view name) override {
    metadata("process_name", {pid, 0}, name);
  }

  void name_thread(TimelineThread thread, std::string_view name) override {
    metadata("thread_name", thread, name);
    if (names_.size() >= kNamesKept) names_.clear();
    names_[model::thread_key(thread.pid, thread.tid)] = name;
  }

  void nested_span(const Record& span) override {
    const Duration duration = span.duration.value_or(Duration{});
    open('X', span, span.time - duration);
    append_microseconds(R"(,"dur":)", duration);
    close_with_arguments(span);
  }

  void free_span(const Record& span) override {
    open_async('b', span, model::start_of(span), ++async_spans_);
    close_with_arguments(span);
    open_async('e', span, span.time, async_spans_);
    out_.put('}');
  }

  // Under an id of its own, so that no end can be taken for its end.
  void unended_span(const Record& begin) override {
    open_async('b', begin, begin.time, ++async_spans_);
    close_with_arguments(begin);
  }

  void instant(const Record& record) override {
    open('i', record, record.time);
    out_.append(record.origin->tid == 0 ? R"(,"s":"p")" : R"(,"s":"t")");
    close_with_arguments(record);
  }

  void counter(const Record& record) override {
    const Value value = *fields_of(record).begin();
    if (!std::isfinite(value.as_real())) return instant(record);  // JSON has no such number
    open('C', record, record.time);
    out_.append(R"(,"args":{"value":)");
    const bool is_plain = value.shape() != Shape::boolean && value.field().labels.empty();
    is_plain ? append_json_value(out_, value) : append_number(out_, value.as_signed());
    out_.append("}}");
  }

  void sample(const Record& record) override { instant(record); }

  void state(TimelineThread thread, std::string_view label, Time from, Time until) override {
    if (const auto name = names_.extract(model::thread_key(thread.pid, thread.tid))) {
      metadata("thread_name", states_of(thread), name.mapped() + " state");
    }
    open('X', label, "sched", states_of(thread), from);
    append_microseconds(R"(,"dur":)", model::between(from, until));
    out_.put('}');
  }

  void end_file() override { out_.append("\n]}\n"); }

  void metadata(std::string_view kind, TimelineThread thread, std::string_view name) {
    if (name.empty()) return;
    open('M', kind, "__metadata", thread, start_);
    out_.append(R"(,"args":{"name":)");
    append_json_string(out_, name);
    out_.append("}}");
  }

  void open(char phase, std::string_view name, std::string_view category, TimelineThread thread,
            Time time) {
    if (std::exchange(has_events_, true)) out_.put(',');
    output_.end_line();
    out_.append(R"({"ph":")");
    out_.put(phase);
    out_.append(R"(","name":)");
    append_json_string(out_, name);
    out_.append(R"(,"cat":")");
    out_.append(category);
    out_.append(R"(","pid":)");
    append_number(out_, thread.pid);
    out_.append(R"(,"tid":)");
    append_number(out_, thread.tid);
    append_microseconds(R"(,"ts":)", model::between(start_, time));
  }

  void open(char phase, const Record& record, Time time) {
    open(phase, record.type->name, category_of(record), thread_of(record), time);
  }

  void open_async(char phase, const Record& span, Time time, std::uint64_t id) {
    open(phase, span, time);
    out_.append(fmt::format(R"(,"id2":{{"local":"{:#x}"}})", id));
  }

  void append_microseconds(std::string_view key, Duration duration) {
    const std::int64_t nanoseconds = std::max<std::int64_t>(duration.count(), 0);
    out_.append(key);
    append_number(out_, nanoseconds / 1000);
    const std::size_t point_at = out_.size();
    append_number(out_, 1000 + nanoseconds % 1000);  // the leading 1 keeps the zeros
    out_.data()[point_at] = std::byte{'.'};
  }

  void close_with_arguments(const Record& record) {
    const EventType& type = *record.type;
    std::string_view before = R"(,"args":{)";
    const auto key = [&](std::string_view name) -> model::ByteBuffer& {
      out_.append(std::exchange(before, ","));
      append_json_string(out_, name);
      out_.put(':');
      return out_;
    };
    if (type.kind == Kind::log) {
      append_json_string(key("message"), message_of(record));
    } else {
      for (const Value value : fields_of(record)) append_json_value(key(value.key()), value);
    }
    if (!type.context.empty()) append_json_object(key("_context"), context_of(record));
    if (type.pairing == Pairing::id) append_json_string(key("_id"), std::to_string(record.span));
    if (record.stack != nullptr) append_json_stack(key("_stack"), record.stack);
    if (record.truncated) key("_truncated").append("true");
    if (const auto edge = missing_edge(record); !edge.empty()) {
      append_json_string(key("_missing"), edge);
    }
    out_.append(before == "," ? "}}" : R"(,"args":{}})");
  }

  static constexpr std::size_t kNamesKept = std::size_t{1} << 16;

  Output output_;
  model::ByteBuffer& out_;
  Time start_;
  bool has_events_ = false;
  std::uint64_t async_spans_ = 0;
  std::unordered_map<std::uint64_t, std::string> names_;  // not yet given to a thread of states
};

}  // namespace

std::unique_ptr<Timeline> chrome_timeline(int fd, Time start) {
  return std::make_unique<ChromeTimeline>(fd, start);
}

}  // namespace lookback::exporting
