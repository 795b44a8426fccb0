#include "foreign/chrome_events.hpp"

#include <cmath>

#include "foreign/chrome_values.hpp"

namespace lookback::foreign::chrome {
namespace {

using Type = Node::Type;

// The index in `table` of what `key` stands for. `make` gives it if it is new.
template <typename Map, typename Item, typename Make>
std::uint32_t index_of(Map& known, typename Map::key_type key, std::vector<Item>& table,
                       Make make) {
  const auto [entry, is_new] =
      known.try_emplace(std::move(key), static_cast<std::uint32_t>(table.size()));
  if (is_new) table.push_back(make());
  return entry->second;
}

const std::string& name_of(const Node& event) { return event["name"].text; }

// A pid or a tid. Writers that hold every number as a double give 12 as 12.0.
std::string id_in(const Node& id) {
  const bool is_whole = id.type == Type::number && id.text.ends_with(".0");
  return id.text.substr(0, id.text.size() - (is_whole ? 2 : 0));
}

}  // namespace

std::optional<std::int64_t> nanoseconds_in(const Node& microseconds) {
  // Half of the range, so that the sum of two fits.
  constexpr long double kMostMicroseconds = 4.6e15L;
  const std::optional<long double> number = number_in<long double>(microseconds);
  if (!number || !std::isfinite(*number) || std::abs(*number) > kMostMicroseconds) {
    return std::nullopt;
  }
  return std::llround(*number * 1000);
}

void Events::take(const Node& event) {
  const std::string& phase = event["ph"].text;
  if (phase == "M") return take_metadata(event);
  if (phase.size() != 1) return void(++left_out["events without a phase"]);
  if (std::string_view("XBEbeniIC").find(phase) == std::string_view::npos) {
    return void(++left_out["events of phase '" + phase + "'"]);
  }
  const std::optional<std::int64_t> time = nanoseconds_in(event["ts"]);
  if (!time) return void(++left_out["events without a usable time"]);
  if (event["sf"].type != Type::null || event["stack"].type != Type::null) ++left_out["stacks"];
  switch (phase[0]) {
    case 'X':
      return take_complete(event, *time);
    case 'B':
      threads[add(event, Phase::begin, *time, name_of(event), event["args"]).thread].has_begins =
          true;
      return;
    case 'E':
      return void(add(event, Phase::end, *time, name_of(event), event["args"]));
    case 'b':
      return take_async(event, Phase::async_begin, *time);
    case 'e':
      return take_async(event, Phase::async_end, *time);
    case 'n':
      return take_async(event, Phase::instant, *time);
    case 'C':
      return take_counter(event, *time);
    default:
      add(event, Phase::instant, *time, name_of(event), event["args"]);
  }
}

void Events::take_metadata(const Node& event) {
  const std::string& name = event["args"]["name"].text;
  if (name_of(event) == "process_name") {
    process_names[id_in(event["pid"])] = name;
  } else if (name_of(event) == "thread_name") {
    threads[thread_of(event)].name = name;
  } else {
    ++left_out["metadata other than names"];
  }
}

void Events::take_complete(const Node& event, std::int64_t time) {
  // Writers mark a span that had not ended in either way.
  const bool has_end = event["dur"].type != Type::null && event["dur"].text != "-1";
  const std::int64_t duration = has_end ? nanoseconds_in(event["dur"]).value_or(-1) : 0;
  if (duration < 0) return void(++left_out["events without a usable duration"]);

  Entry& begin = add(event, Phase::complete_begin, time, name_of(event), event["args"]);
  begin.other_end = has_end ? time + duration : INT64_MAX;
  begin.span = entries.size();
  Thread& thread = threads[begin.thread];
  thread.is_in_order_of_ends |= time < std::exchange(thread.latest_complete, time);
  if (!has_end) return;
  entries.push_back({.time = begin.other_end,
                     .other_end = time,
                     .span = begin.span,
                     .name = begin.name,
                     .thread = begin.thread,
                     .phase = Phase::complete_end});
}

void Events::take_async(const Node& event, Phase phase, std::int64_t time) {
  const Node& global = event["id2"]["global"];
  const Node& local = event["id2"]["local"];
  const bool is_global = global.type != Type::null;
  const Node& id = is_global ? global : local.type != Type::null ? local : event["id"];
  if (id.type == Type::null) return void(++left_out["async events without an id"]);
  std::vector<std::string> key{name_of(event), event["cat"].text, event["scope"].text, id.text};
  if (!is_global) key.push_back(id_in(event["pid"]));
  Entry& entry = add(event, phase, time, name_of(event), event["args"], id);
  if (phase == Phase::instant) return;
  entry.span = async_keys_.try_emplace(std::move(key), async_keys_.size()).first->second;
}

// A counter here has one value, so each series is a counter of its own.
void Events::take_counter(const Node& event, std::int64_t time) {
  std::string name = name_of(event);
  if (!event["id"].text.empty()) name += '[' + event["id"].text + ']';
  if (event["args"].children.empty()) ++left_out["counter values that are not numbers"];
  for (const Node& series : event["args"].children) {
    if (!number_in<double>(series)) {
      ++left_out["counter values that are not numbers"];
      continue;
    }
    add(event, Phase::counter, time, series.key == "value" ? name : name + '.' + series.key,
        {.type = Type::object, .children = {{Type::number, "value", series.text}}});
  }
}

Entry& Events::add(const Node& event, Phase phase, std::int64_t time, const std::string& name,
                   const Node& arguments, const Node& id) {
  Entry entry{.time = time, .payload = payloads.size(), .phase = phase, .is_cut = event.is_cut};
  Form form;
  if (const Node& category = event["cat"]; !category.text.empty()) {
    form.context.push_back(add_value("category", category, payloads));
  }
  if (id.type != Type::null) form.context.push_back(add_value("async_id", id, payloads));
  entry.context_size = payloads.size() - entry.payload;
  if (arguments.type == Type::object) {
    form.fields = add_value("", arguments, payloads).members;
  } else if (arguments.type != Type::null) {
    form.fields.push_back(add_value("args", arguments, payloads));
  }
  entry.fields_size = payloads.size() - entry.payload - entry.context_size;

  std::string signature;
  add_signature(form.context, signature);
  add_signature(form.fields, signature);
  entry.form = index_of(form_numbers_, std::move(signature), forms, [&form] { return form; });
  entry.name = index_of(name_numbers_, name, names, [&name] { return name; });
  entry.thread = thread_of(event);
  return entries.emplace_back(entry);
}

std::uint32_t Events::thread_of(const Node& event) {
  const std::string pid = id_in(event["pid"]);
  const std::string tid = id_in(event["tid"]);
  return index_of(thread_numbers_, {pid, tid}, threads, [&] { return Thread{pid, tid}; });
}

}  // namespace lookback::foreign::chrome
