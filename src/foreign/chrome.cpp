// A Chrome trace may list its events in any order, so all of them are read into memory once:
//
//   chrome_json (text to events) --> chrome_events (events to entries) --> sort, pair, give types
//
// Times are often whole microseconds, so many tie, and their order decides how spans nest. Begins
// and ends keep the file's order. Complete events have no such order: at one time, those that end
// come first, innermost first, and those that begin come last, longest first.
#include "foreign/chrome.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/bytes.hpp"
#include "foreign/chrome_events.hpp"
#include "foreign/chrome_values.hpp"
#include "model/keys.hpp"

namespace lookback::foreign {
namespace chrome {
namespace {

struct Contents {
  std::string payloads;
  std::vector<Origin> origins;
  std::vector<Record> records;  // they point into the two above
  std::vector<std::string> damage;
};

class Reading final : public stream::BatchSource {
 public:
  explicit Reading(std::shared_ptr<const Contents> contents)
      : contents_(std::move(contents)), unread_(contents_->records) {}

  stream::Batch next_batch() override {
    const auto records = unread_.first(std::min(unread_.size(), stream::kBatchSize));
    unread_ = unread_.subspan(records.size());
    batch_.assign(records.begin(), records.end());
    return batch_;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return contents_->damage; }

  std::optional<Extent> extent() override {
    if (contents_->records.empty()) return std::nullopt;
    return Extent{contents_->records.front().time, contents_->records.back().time};
  }

 private:
  std::shared_ptr<const Contents> contents_;
  std::span<const Record> unread_;
  std::vector<Record> batch_;
};

void sort_by_time(Events& events) {
  using Place = std::tuple<int, std::int64_t, std::int64_t>;
  const auto place_among_ties = [&events](const Entry& entry) -> Place {
    const Thread& thread = events.threads[entry.thread];
    // Of two spans with the same extent, this is lower for the outer one.
    const auto depth =
        static_cast<std::int64_t>(entry.span) * (thread.is_in_order_of_ends ? -1 : 1);
    if (entry.phase == Phase::complete_end && entry.other_end != entry.time) {
      return {0, -entry.other_end, -depth};
    }
    if (entry.phase == Phase::complete_begin || entry.phase == Phase::complete_end) {
      return {2, -entry.other_end, depth};
    }
    return {entry.phase == Phase::instant && !thread.has_begins ? 3 : 1, 0, 0};
  };
  std::stable_sort(
      events.entries.begin(), events.entries.end(), [&](const Entry& a, const Entry& b) {
        return a.time != b.time ? a.time < b.time : place_among_ties(a) < place_among_ties(b);
      });
}

// Gives each span a number of its own, and each end the number and the name of its begin.
void pair_entries(Events& events) {
  std::uint64_t spans = events.entries.size();  // complete events have the numbers up to here
  std::map<std::pair<bool, std::uint64_t>, std::vector<const Entry*>> open;
  for (Entry& entry : events.entries) {
    const bool is_async = entry.phase == Phase::async_begin || entry.phase == Phase::async_end;
    if (!is_async && entry.phase != Phase::begin && entry.phase != Phase::end) continue;
    std::vector<const Entry*>& begins = open[{is_async, is_async ? entry.span : entry.thread}];
    entry.span = ++spans;
    if (entry.phase == Phase::begin || entry.phase == Phase::async_begin) {
      begins.push_back(&entry);
    } else if (!begins.empty()) {
      const Entry& begin = *begins.back();
      begins.pop_back();
      entry.span = begin.span;
      entry.name = begin.name;
      // A span here can't leave its process.
      if (events.threads[entry.thread].pid != events.threads[begin.thread].pid) {
        entry.thread = begin.thread;
      }
    }
  }
}

// Numbers for pids or tids. One that is a name, or is too large, gets a number that no other has.
class Numbering {
 public:
  Numbering(const std::vector<Thread>& threads, std::string Thread::*id, std::uint32_t most)
      : most_(most) {
    for (const Thread& thread : threads) {
      if (const auto number = own_number(thread.*id)) taken_.insert(*number);
    }
  }

  // Gives `name` the id if it is empty and the number is made up.
  std::uint32_t of(const std::string& id, std::string& name) {
    if (const auto number = own_number(id)) return *number;
    if (name.empty()) name = id;
    std::uint32_t& number = made_up_[id];
    while (number == 0) {
      if (!taken_.contains(++latest_)) number = latest_;
    }
    return number;
  }

  [[nodiscard]] std::size_t made_up() const { return made_up_.size(); }

 private:
  [[nodiscard]] std::optional<std::uint32_t> own_number(const std::string& id) const {
    const auto number = id.empty() ? 0 : number_in<std::uint32_t>({.text = id});
    return number && *number <= most_ ? number : std::nullopt;
  }

  std::uint32_t most_;
  std::uint32_t latest_ = 0;
  std::set<std::uint32_t> taken_;
  std::map<std::string, std::uint32_t> made_up_;
};

// Gives how many numbers it made up.
std::size_t add_origins(Events& events, std::vector<Origin>& origins) {
  Numbering pids(events.threads, &Thread::pid, (1U << model::kPidBits) - 1);
  Numbering tids(events.threads, &Thread::tid, INT32_MAX);
  for (const Thread& thread : events.threads) {
    Origin& origin = origins.emplace_back(
        Origin{.process = events.process_names[thread.pid], .thread = thread.name});
    origin.pid = pids.of(thread.pid, origin.process);
    origin.tid = tids.of(thread.tid, origin.thread);
  }
  return pids.made_up() + tids.made_up();
}

std::pair<Kind, Pairing> kind_of(Phase phase) {
  switch (phase) {
    case Phase::complete_begin:
    case Phase::begin:
      return {Kind::begin, Pairing::thread};
    case Phase::complete_end:
    case Phase::end:
      return {Kind::end, Pairing::thread};
    case Phase::async_begin:
      return {Kind::begin, Pairing::id};
    case Phase::async_end:
      return {Kind::end, Pairing::id};
    case Phase::counter:
      return {Kind::counter, Pairing::none};
    case Phase::instant:
      break;
  }
  return {Kind::event, Pairing::none};
}

void add_records(Events& events, std::int64_t start, Contents& contents) {
  contents.payloads = std::move(events.payloads);
  contents.records.reserve(events.entries.size());
  std::map<std::tuple<std::uint32_t, std::uint32_t, Phase>, const EventType*> types;
  std::map<std::uint64_t, std::uint64_t> written;  // by thread_key()
  for (const Entry& entry : events.entries) {
    std::int64_t time = 0;
    if (__builtin_add_overflow(start, entry.time, &time) || time < 0) {
      ++events.left_out["records with a time out of range"];
      continue;
    }
    const EventType*& type = types[{entry.name, entry.form, entry.phase}];
    if (type == nullptr) {
      const auto [kind, pairing] = kind_of(entry.phase);
      type = &intern({.name = entry.name == Events::kNoName ? "unnamed" : events.names[entry.name],
                      .kind = kind,
                      .pairing = pairing,
                      .context = events.forms[entry.form].context,
                      .fields = events.forms[entry.form].fields});
    }
    const Origin& origin = contents.origins[entry.thread];
    const ByteView payload = base::bytes_of(contents.payloads).subspan(entry.payload);
    contents.records.push_back({.type = type,
                                .origin = &origin,
                                .time = Time(Duration(time)),
                                .seq = written[model::thread_key(origin.pid, origin.tid)]++,
                                .span = entry.span,
                                .context = payload.first(entry.context_size),
                                .fields = payload.subspan(entry.context_size, entry.fields_size),
                                .truncated = entry.is_cut});
  }
}

// The format has no date. Lookback, PyTorch and Clang each add one in their own way.
std::int64_t start_in(const Node& members) {
  for (const Node* start : {&members["otherData"]["start_ns"], &members["baseTimeNanoseconds"]}) {
    if (const auto time = number_in<std::int64_t>(*start)) return *time;
  }
  return nanoseconds_in(members["beginningOfTime"]).value_or(0);
}

std::vector<std::string> parts_left_out(const Events& events, const Outline& outline) {
  std::vector<std::string> parts;
  parts.reserve(events.left_out.size());
  for (const auto& [what, count] : events.left_out) {
    parts.push_back(fmt::format("{} ({})", what, count));
  }
  for (const char* name : {"samples", "systemTraceEvents", "powerTraceAsString"}) {
    const Node& member = outline.members[name];
    if (!member.text.empty() || !member.children.empty()) {
      parts.push_back(fmt::format("all of '{}'", name));
    }
  }
  if (outline.ends_in_event) parts.emplace_back("the last event, which is cut off");
  return parts;
}

std::optional<ChromeTrace> open(const std::filesystem::path& file) {
  Events events;
  const auto outline = read_events(file, [&events](const Node& event) { events.take(event); });
  if (!outline) return std::nullopt;
  sort_by_time(events);
  pair_entries(events);
  const auto contents = std::make_shared<Contents>();
  const std::size_t made_up = add_origins(events, contents->origins);
  add_records(events, start_in(outline->members), *contents);

  const std::string name = file.string();
  if (!outline->damage.empty()) contents->damage.push_back(name + ' ' + outline->damage);
  std::vector<std::string> notes;
  if (const auto parts = parts_left_out(events, *outline); !parts.empty()) {
    notes.push_back(fmt::format("left out of {}: {}", name, fmt::join(parts, ", ")));
  }
  if (made_up != 0) {
    notes.push_back(fmt::format(
        "{} has pids or tids that Linux can't have ({}), so their numbers here are made up", name,
        made_up));
  }
  constexpr Time kEarliestDate{std::chrono::years(20)};
  if (!contents->records.empty() && contents->records.front().time < kEarliestDate) {
    notes.push_back(name + " does not say when it was recorded, so its times count from 1970");
  }
  return ChromeTrace{[contents] { return std::make_unique<Reading>(contents); }, std::move(notes)};
}

}  // namespace
}  // namespace chrome

std::optional<ChromeTrace> open_chrome_trace(const std::filesystem::path& file) {
  return chrome::open(file);
}

}  // namespace lookback::foreign
