#include "output/perfetto.hpp"

#include <map>
#include <tuple>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "output/output.hpp"
#include "output/perfetto_fields.hpp"
#include "output/perfetto_values.hpp"

namespace lookback::output {
namespace perfetto {
namespace {

constexpr std::size_t kBatchSize = std::size_t{64} << 10;
// Beyond this many, what is remembered of threads and tracks is dropped and declared afresh.
constexpr std::size_t kMostRemembered = std::size_t{1} << 16;

// Other tracks are numbered from 1.
std::uint64_t track_of(TrackId thread) {
  return model::thread_key(thread.pid, thread.tid) | std::uint64_t{1} << 63;
}

// A span is written when it ends, so an inner one's begin comes before the outer one's. Perfetto
// sorts by time and keeps the order of ties. So begins that tie are held, and written in reverse.
class TiedBegins {
 public:
  void foresee(std::uint64_t track, Time time) {
    if (latest_.size() >= kMostRemembered) latest_.clear();
    const auto [latest, is_new] = latest_.try_emplace(track, time);
    if (!is_new && std::exchange(latest->second, time) == time) ++ties_[{time, track}].others;
  }

  // Moves what follows `start` in `packets` away, or puts the held packets after it.
  void arrange(std::uint64_t track, Time time, std::string& packets, std::size_t start) {
    const auto tie = ties_.find({time, track});
    if (tie == ties_.end()) return;
    if (tie->second.others-- == 0) {
      tie->second.write_to(packets);
      ties_.erase(tie);
      return;
    }
    tie->second.held.push_back(packets.substr(start));
    packets.resize(start);
  }

  // Some wait for a span that is not selected, or never ends.
  void release(std::string& packets, std::size_t keep) {
    for (; ties_.size() > keep; ties_.erase(ties_.begin())) ties_.begin()->second.write_to(packets);
  }

 private:
  struct Tie {
    void write_to(std::string& packets) const {
      for (auto begin = held.rbegin(); begin != held.rend(); ++begin) packets += *begin;
    }

    std::size_t others = 0;
    std::vector<std::string> held;
  };

  std::unordered_map<std::uint64_t, Time> latest_;  // by track
  std::map<std::pair<Time, std::uint64_t>, Tie> ties_;
};

class Writer final : public TrackWriter {
 public:
  // Packets are on the default clock, which this ties to the wall clock.
  Writer(int fd, Time start) : output_(fd) {
    add_packet([start](Message& out) {
      out.add_uint32(packet::kSequenceFlags, packet::kStateCleared);
      Message snapshot(out, packet::kClockSnapshot);
      for (const std::uint32_t id : {clock::kBoottime, clock::kRealtime}) {
        Message reading(snapshot, clock::kClocks);
        reading.add_uint32(clock::kId, id);
        reading.add_int64(clock::kTimestamp, base::nanoseconds_of(start));
      }
    });
  }

  void foresee(const Record& begin) override {
    if (begin.type->pairing != Pairing::thread) return;
    ties_.foresee(track_of(thread_of(begin)), begin.time);
    ties_.release(packets_, kMostRemembered);
  }

  void flush() {
    output_.buffer().append(packets_);
    packets_.clear();
    output_.flush();
  }

 private:
  enum class Role : std::uint8_t { counter, slices };
  // The parent, and a name that lasts.
  using TrackKey = std::tuple<std::uint64_t, std::string_view, Role>;

  void name_process(std::uint32_t pid, std::string_view name) override {
    add_track(track_of({pid, 0}), [&](Message& out) {
      Message process(out, track::kProcess);
      process.add_uint32(track::kPid, pid);
      if (!name.empty()) add_text(process, track::kProcessName, name);
    });
  }

  void name_thread(TrackId id, std::string_view name) override {
    add_track(track_of(id), [&](Message& out) {
      Message thread(out, track::kThread);
      thread.add_uint32(track::kPid, id.pid);
      thread.add_uint32(track::kTid, id.tid);
      if (!name.empty()) add_text(thread, track::kThreadName, name);
    });
  }

  void nested_span(const Record& span) override {
    const std::uint64_t track = track_of(thread_of(span));
    const Time from = model::start_of(span);
    const std::size_t start = packets_.size();
    add_record(event::Type::begin, track, from, span);
    // The end of an empty span ties with its begin too, and must stay behind it.
    if (from == span.time) add_end(track, span.time);
    ties_.arrange(track, from, packets_, start);
    if (from != span.time) add_end(track, span.time);
    flush_if_full();
  }

  // On the track of its name that fell free last before it began.
  void free_span(const Record& span) override {
    const std::uint64_t process = track_of({thread_of(span).pid, 0});
    const Time from = model::start_of(span);
    if (lanes_.size() >= kMostRemembered) lanes_.clear();
    std::multimap<Time, std::uint64_t>& lanes = lanes_[{process, span.type->name}];
    std::uint64_t track = 0;
    if (const auto busy = lanes.upper_bound(from); busy != lanes.begin()) {
      track = lanes.extract(std::prev(busy)).mapped();
    } else {
      track = new_track({process, span.type->name, Role::slices});
    }
    lanes.emplace(span.time, track);
    add_record(event::Type::begin, track, from, span);
    add_end(track, span.time);
    flush_if_full();
  }

  // On a track that has no ends, so that none can be taken for its end.
  void unended_span(const Record& begin) override {
    const std::uint64_t track =
        child_track({track_of(thread_of(begin)), "not ended", Role::slices});
    add_record(event::Type::begin, track, begin.time, begin);
    flush_if_full();
  }

  void instant(const Record& record) override {
    add_record(event::Type::instant, track_of(thread_of(record)), record.time, record);
    flush_if_full();
  }

  void counter(const Record& record) override {
    const std::uint64_t process = track_of({thread_of(record).pid, 0});
    const Value value = *fields_of(record).begin();
    const bool is_huge = value.shape() == Shape::unsigned_int && value.as_signed() < 0;
    add_event(event::Type::counter, child_track({process, record.type->name, Role::counter}),
              record.time, [&](Message& out) {
                if (value.shape() == Shape::real || is_huge) {
                  out.add_double(event::kDoubleCounterValue, value.as_real());
                } else {
                  out.add_int64(event::kCounterValue, value.as_signed());
                }
              });
    flush_if_full();
  }

  void sample(const Record& record, const model::Sample& view) override {
    // Perfetto takes its own samples for CPU time, so those of other events are instants.
    if (record.stack == nullptr || !view.shows_cpu_use()) return instant(record);
    add_packet([&](Message& out) {
      out.add_int64(packet::kTimestamp, base::nanoseconds_of(record.time));
      out.add_uint32(packet::kSequenceFlags, packet::kNeedsState);
      std::uint64_t callstack = 0;
      {
        Message data(out, packet::kInternedData);
        callstack = callstacks_.intern(data, *record.stack);
      }
      Message body(out, packet::kPerfSample);
      if (view.cpu) body.add_uint32(sample::kCpu, *view.cpu);
      body.add_uint32(sample::kPid, thread_of(record).pid);
      body.add_uint32(sample::kTid, thread_of(record).tid);
      body.add_uint64(sample::kCallstack, callstack);
      body.add_enum(sample::kCpuMode, sample::kUserMode);
    });
    flush_if_full();
  }

  void scheduling(TrackId thread, std::string_view label, Time from, Time until) override {
    const std::uint64_t track = child_track({track_of(thread), "state", Role::slices});
    add_event(event::Type::begin, track, from, [label](Message& out) {
      add_text(out, event::kCategories, "sched");
      add_text(out, event::kName, label);
    });
    add_end(track, until);
    flush_if_full();
  }

  void finish() override {
    ties_.release(packets_, 0);
    flush();
  }

  void flush_if_full() {
    if (packets_.size() >= kBatchSize) flush();
  }

  std::uint64_t child_track(const TrackKey& key) {
    if (children_.size() >= kMostRemembered) children_.clear();
    std::uint64_t& track = children_[key];
    if (track == 0) track = new_track(key);
    return track;
  }

  std::uint64_t new_track(const TrackKey& key) {
    add_track(++tracks_, [&key](Message& out) {
      out.add_uint64(track::kParent, std::get<std::uint64_t>(key));
      add_text(out, track::kName, std::get<std::string_view>(key));
      if (std::get<Role>(key) == Role::counter) out.add_message(track::kCounter, "", 0);
    });
    return tracks_;
  }

  template <typename Fill>
  void add_packet(Fill fill) {
    Message file(packets_);
    Message out(file, trace::kPacket);
    out.add_uint32(packet::kSequenceId, 1);
    fill(out);
  }

  template <typename Fill>
  void add_track(std::uint64_t uuid, Fill fill) {
    add_packet([&](Message& out) {
      Message descriptor(out, packet::kTrackDescriptor);
      descriptor.add_uint64(track::kUuid, uuid);
      fill(descriptor);
    });
  }

  template <typename Fill>
  void add_event(event::Type type, std::uint64_t track, Time time, Fill fill) {
    add_packet([&](Message& out) {
      out.add_int64(packet::kTimestamp, base::nanoseconds_of(time));
      Message body(out, packet::kTrackEvent);
      body.add_enum(event::kType, static_cast<std::int32_t>(type));
      body.add_uint64(event::kTrack, track);
      fill(body);
    });
  }

  void add_record(event::Type type, std::uint64_t track, Time time, const Record& record) {
    add_event(type, track, time, [&](Message& out) {
      if (const auto id = kin().flow_out) {
        out.add_fixed64(event::kFlowIds, *id);
      } else if (const auto last = kin().flow_in) {
        out.add_fixed64(event::kTerminatingFlowIds, *last);
      }
      add_text(out, event::kCategories, category_of(record));
      add_text(out, event::kName, record.type->name);
      annotate(out, record, missing_edge(record), kin());
    });
  }

  void add_end(std::uint64_t track, Time time) {
    add_event(event::Type::end, track, time, [](Message& /*out*/) {});
  }

  Output output_;
  std::string packets_;
  TiedBegins ties_;
  Callstacks callstacks_;
  std::uint64_t tracks_ = 0;
  std::map<TrackKey, std::uint64_t> children_;
  // By process and name: each track, by the end of its last span.
  std::map<std::pair<std::uint64_t, std::string_view>, std::multimap<Time, std::uint64_t>> lanes_;
};

}  // namespace
}  // namespace perfetto

std::unique_ptr<TrackWriter> perfetto_tracks(int fd, Time start) {
  return std::make_unique<perfetto::Writer>(fd, start);
}

}  // namespace lookback::output
