#include "foreign/decoder.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <map>
#include <queue>
#include <span>
#include <utility>

#include <babeltrace2/babeltrace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "foreign/events.hpp"
#include "foreign/failure.hpp"

namespace lookback::foreign {
namespace {

// Throws Error for metadata that would draw a confusing reason from the library.
bool is_ctf_2(const std::filesystem::path& metadata) {
  std::ifstream in(metadata);
  if (!in) base::fail("can't open " + metadata.string());
  // Plain metadata of CTF 2 starts with a record separator. Metadata in packets has a header that
  // starts with a magic number in either byte order and has the major version in its 36th byte.
  std::array<char, 36> start{};
  in.read(start.data(), start.size());
  if (in.gcount() == 0) throw Error(metadata.string() + " is empty, so its trace can't be read");
  const std::string_view magic(start.data(), 4);
  const bool has_packets = magic == "\x57\x1D\xD1\x75" || magic == "\x75\xD1\x1D\x57";
  return has_packets ? start.back() == 2 : start.front() == '\x1E';
}

// The version of the library's message protocol. CTF 2 needs version 1, which came with
// libbabeltrace2 2.1. That has the soname of 2.0, so only the running library can say.
std::uint64_t protocol_for(const std::vector<std::filesystem::path>& folders) {
  std::uint64_t version = 0;
  for (const std::filesystem::path& folder : folders) {
    if (!is_ctf_2(folder / "metadata")) continue;
    if (bt_get_maximal_mip_version() == 0) {
      throw Error(fmt::format(
          "{} is a CTF 2 trace, which needs libbabeltrace2 2.1, and this is {}.{}: install a newer "
          "one, or record with 'lttng create --trace-format=ctf-1.8'",
          folder.string(), bt_version_get_major(), bt_version_get_minor()));
    }
    version = 1;
  }
  return version;
}

// `damage` says what is wrong with `what`, unless the system is at fault.
std::string failure_text(std::string_view what, std::string_view damage) {
  const Failure failure = take_failure();
  return fmt::format("{} {}. {}", what, failure.is_damage ? damage : "can't be read",
                     failure.reason);
}

using Chunks = std::vector<std::string>;

// The chunks of a rotated trace share a UUID. Only together do their counts of losses make sense.
std::vector<Chunks> group_chunks(const bt_component_class_source* reader,
                                 const std::vector<std::filesystem::path>& folders) {
  std::map<std::string, std::size_t> places;
  std::vector<Chunks> groups;
  for (const std::filesystem::path& folder : folders) {
    bt_value* const question = bt_value_map_create();
    bt_value_map_insert_string_entry(question, "type", "directory");
    bt_value_map_insert_string_entry(question, "input", folder.c_str());
    bt_query_executor* const query =
        bt_query_executor_create(bt_component_class_source_as_component_class_const(reader),
                                 "babeltrace.support-info", question);
    bt_query_executor_set_logging_level(query, BT_LOGGING_LEVEL_ERROR);
    const bt_value* answer = nullptr;
    if (bt_query_executor_query(query, &answer) != BT_QUERY_EXECUTOR_QUERY_STATUS_OK) {
      throw Error(
          failure_text((folder / "metadata").string(), "is damaged, or is not CTF metadata"));
    }
    const bt_value* const uuid = bt_value_is_map(answer) != 0
                                     ? bt_value_map_borrow_entry_value_const(answer, "group")
                                     : nullptr;
    const bool has_uuid = uuid != nullptr && bt_value_is_string(uuid) != 0;
    const auto [place, is_new] =
        places.emplace(has_uuid ? bt_value_string_get(uuid) : folder.c_str(), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(folder);
  }
  return groups;
}

// Ends the process before any record is sent, from where no exception may pass the library. A
// result without a sound stream would mislead.
[[noreturn]] void refuse(Outbox& outbox, std::string_view stream, const Failure& failure) {
  outbox.send(Tag::failure, fmt::format("{} can't be read. {}", stream, failure.reason));
  std::_Exit(0);
}

class Stream {
 public:
  static constexpr std::int64_t kNoTime = std::numeric_limits<std::int64_t>::min();

  Stream(bt_message_iterator* messages, std::string name)
      : messages_(messages), name_(std::move(name)) {}

  // Goes to its next event or loss. Returns false at its end.
  bool advance(Outbox& outbox) {
    while (next_message(outbox)) {
      if (bt_message_get_type(current_) == BT_MESSAGE_TYPE_STREAM_BEGINNING) {
        const bt_stream* const stream = bt_message_stream_beginning_borrow_stream_const(current_);
        if (const char* const path = bt_stream_get_name(stream)) name_ = path;
        host_ = environment_text(stream, "hostname");
        is_kernel_ = environment_text(stream, "domain") == "kernel";
        // The first name is LTTng's, and the second perf's.
        kernel_release_ = environment_text(stream, "kernel_release");
        if (kernel_release_.empty()) kernel_release_ = environment_text(stream, "release");
        has_clock_ = bt_stream_class_borrow_default_clock_class_const(
                         bt_stream_borrow_class_const(stream)) != nullptr;
      }
      if (!is_event_or_loss(current_)) continue;
      const std::optional<std::int64_t> time = has_clock_ ? time_of(current_) : kNoTime;
      if (bt_message_get_type(current_) == BT_MESSAGE_TYPE_EVENT) {
        if (!time || *time < event_time_) {
          return give_up(outbox,
                         {true, time ? "Its time runs backwards" : "A time is out of range"});
        }
        event_time_ = *time;
        ++events_;
      }
      time_ = std::max(time_, time.value_or(kNoTime));
      has_started_ = true;
      return true;
    }
    return false;
  }

  [[nodiscard]] const bt_message* current() const { return current_; }
  [[nodiscard]] std::int64_t time() const { return time_; }
  [[nodiscard]] bool has_clock() const { return has_clock_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] bool is_kernel() const { return is_kernel_; }
  [[nodiscard]] const std::string& kernel_release() const { return kernel_release_; }

 private:
  bool next_message(Outbox& outbox) {
    bt_message_put_ref(std::exchange(current_, nullptr));
    while (batch_.empty()) {
      bt_message_array_const messages = nullptr;
      std::uint64_t count = 0;
      const auto status = bt_message_iterator_next(messages_, &messages, &count);
      if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END) return false;
      if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK) return give_up(outbox, take_failure());
      batch_ = {messages, count};
    }
    current_ = batch_.front();
    batch_ = batch_.subspan(1);
    return true;
  }

  bool give_up(Outbox& outbox, const Failure& failure) const {
    if (!failure.is_damage && !has_started_) refuse(outbox, name_, failure);
    outbox.send(Tag::damage, fmt::format("{} {} after {} event{}, and its rest is left out. {}",
                                         name_, failure.is_damage ? "is damaged" : "can't be read",
                                         events_, events_ == 1 ? "" : "s", failure.reason));
    return false;
  }

  bt_message_iterator* messages_;
  std::string name_;
  std::string host_;
  std::string kernel_release_;
  bool is_kernel_ = false;
  std::span<const bt_message*> batch_;
  const bt_message* current_ = nullptr;
  bool has_clock_ = true;
  bool has_started_ = false;
  std::int64_t time_ = kNoTime;
  std::int64_t event_time_ = kNoTime;
  std::uint64_t events_ = 0;
};

// The graph's sink, with a port for each stream. The library's own muxer would stop at the first
// damaged stream, and refuses traces whose clocks differ.
class Collector {
 public:
  explicit Collector(Outbox& outbox) : outbox_(&outbox) {}

  void add_trace(const bt_component_source* trace, const std::string& folder) {
    for (std::uint64_t at = 0; at < bt_component_source_get_output_port_count(trace); ++at) {
      ports_.push_back({bt_component_source_borrow_output_port_by_index_const(trace, at), folder});
    }
  }

  void run(bt_graph* graph) {
    if (ports_.empty()) {
      send_ready();
      return outbox_->send(Tag::end);
    }
    bt_component_class_sink* const type = bt_component_class_sink_create("collect", consume);
    bt_component_class_sink_set_initialize_method(type, initialize);
    const bt_component_sink* sink = nullptr;
    check(bt_graph_add_sink_component_with_initialize_method_data(
        graph, type, "collector", nullptr, this, BT_LOGGING_LEVEL_ERROR, &sink));
    for (std::size_t at = 0; at < ports_.size(); ++at) {
      check(bt_graph_connect_ports(graph, ports_[at].port,
                                   bt_component_sink_borrow_input_port_by_index_const(sink, at),
                                   nullptr));
    }
    check(bt_graph_run(graph));
  }

 private:
  struct Port {
    const bt_port_output* port;
    std::string folder;
  };

  static void check(int status) {
    if (status != 0)
      throw Error("can't set up the decoding of the trace. " + take_failure().reason);
  }

  static bt_component_class_initialize_method_status initialize(
      bt_self_component_sink* sink, bt_self_component_sink_configuration* /*configuration*/,
      const bt_value* /*parameters*/, void* self) noexcept {
    bt_self_component_set_data(bt_self_component_sink_as_self_component(sink), self);
    for (std::size_t at = 0; at < static_cast<Collector*>(self)->ports_.size(); ++at) {
      bt_self_component_sink_add_input_port(sink, std::to_string(at).c_str(), nullptr, nullptr);
    }
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
  }

  static bt_component_class_sink_consume_method_status consume(
      bt_self_component_sink* sink) noexcept {
    auto* const self = static_cast<Collector*>(
        bt_self_component_get_data(bt_self_component_sink_as_self_component(sink)));
    self->open_streams(sink);
    self->merge_streams();
    return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_END;
  }

  void open_streams(bt_self_component_sink* sink) {
    for (std::size_t at = 0; at < ports_.size(); ++at) {
      bt_message_iterator* messages = nullptr;
      if (bt_message_iterator_create_from_sink_component(
              sink, bt_self_component_sink_borrow_input_port_by_index(sink, at), &messages) ==
          BT_MESSAGE_ITERATOR_CREATE_FROM_SINK_COMPONENT_STATUS_OK) {
        streams_.emplace_back(messages, ports_[at].folder);
      } else {
        const Failure failure = take_failure();
        if (!failure.is_damage) refuse(*outbox_, ports_[at].folder, failure);
        outbox_->send(Tag::damage, fmt::format("a stream of {} can't be opened. {}",
                                               ports_[at].folder, failure.reason));
      }
    }
  }

  void send_ready() {
    const bool has_one_host =
        !streams_.empty() &&
        std::ranges::adjacent_find(streams_, std::not_equal_to(), &Stream::host) == streams_.end();
    const auto kernel = std::ranges::find_if(streams_, &Stream::is_kernel);
    outbox_->begin(Tag::ready);
    outbox_->put_text(has_one_host ? streams_.front().host() : "");
    outbox_->put(kernel != streams_.end());
    outbox_->put_text(kernel != streams_.end() ? kernel->kernel_release() : "");
    outbox_->finish();
    outbox_->flush();
  }

  void merge_streams() {
    using Head = std::pair<std::int64_t, std::size_t>;  // a time and a stream
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    const auto advance = [&](std::size_t at) {
      if (streams_[at].advance(*outbox_)) heads.emplace(streams_[at].time(), at);
    };
    for (std::size_t at = 0; at < streams_.size(); ++at) advance(at);
    if (!std::ranges::all_of(streams_, &Stream::has_clock)) {
      outbox_->send(Tag::note,
                    "the trace has no clock: its events come stream by stream, and their times "
                    "only count them, one to a nanosecond");
    }
    send_ready();

    EventSender sender(*outbox_);
    std::int64_t counted = 0;
    std::int64_t latest = Stream::kNoTime;
    while (!heads.empty()) {
      const auto [time, at] = heads.top();
      heads.pop();
      latest = std::max(latest, time == Stream::kNoTime ? counted++ : time);
      sender.send(streams_[at].current(), latest);
      advance(at);
    }
    outbox_->send(Tag::end);
  }

  Outbox* outbox_;
  std::vector<Port> ports_;
  std::vector<Stream> streams_;
};

const bt_component_class_source* find_ctf_reader() {
  const bt_plugin* plugin = nullptr;
  // The places are BABELTRACE_PLUGIN_PATH, the system's folder and the library itself.
  if (bt_plugin_find("ctf", BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin) !=
      BT_PLUGIN_FIND_STATUS_OK) {
    throw Error(
        "libbabeltrace2 lacks its 'ctf' plugin, which reads other tools' traces: install "
        "babeltrace2, or set BABELTRACE_PLUGIN_PATH");
  }
  return bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs");
}

}  // namespace

void decode(const std::vector<std::filesystem::path>& folders, Outbox& outbox) {
  const bt_component_class_source* const reader = find_ctf_reader();
  bt_graph* const graph = bt_graph_create(protocol_for(folders));
  Collector collector(outbox);
  std::size_t number = 0;
  for (const Chunks& chunks : group_chunks(reader, folders)) {
    bt_value* const parameters = bt_value_map_create();
    bt_value* inputs = nullptr;
    bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);
    for (const std::string& chunk : chunks) {
      bt_value_array_append_string_element(inputs, chunk.c_str());
    }
    const bt_component_source* trace = nullptr;
    if (bt_graph_add_source_component(graph, reader, std::to_string(++number).c_str(), parameters,
                                      BT_LOGGING_LEVEL_ERROR,
                                      &trace) != BT_GRAPH_ADD_COMPONENT_STATUS_OK) {
      throw Error(failure_text(fmt::format("the CTF trace {}", fmt::join(chunks, ", ")),
                               "is damaged or cut short"));
    }
    collector.add_trace(trace, chunks.front());
  }
  collector.run(graph);
}

}  // namespace lookback::foreign
