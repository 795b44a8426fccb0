#include "runtime/write.hpp"

#include <sched.h>

#include "runtime/contexts.hpp"
#include "runtime/site_filter.hpp"
#include "runtime/thread.hpp"
#include "runtime/trail.hpp"

namespace lookback::runtime {
namespace {

// Calls into the library on one thread: the first, and four nested in it.
constexpr unsigned kMaxDepth = 5;

class Deeper {
 public:
  Deeper() noexcept {
    ++this_thread().depth;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    --this_thread().depth;
  }
};

void set_in_lane(Thread& thread, bool value) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.is_in_lane = value;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Returns where `size` bytes of values go, or null. `state` is plain.
[[gnu::always_inline]] inline std::byte* take_short_cut(settings::Switch state,
                                                        std::uint32_t size) noexcept {
  Thread& thread = this_thread();
  ShortCut& cut = thread.short_cut;
  if (thread.is_in_lane || thread.has_scoped) [[unlikely]] {
    return nullptr;
  }
  set_in_lane(thread, true);
  std::uint64_t& seq = thread.seq[state.channel()];
  ring::Reservation reservation;
  if (cut.cursor != state.cursor() || seq % ShortCut::kPeriod == 0 ||
      cut.process->stage.load(std::memory_order_relaxed) == Process::Stage::wiped ||
      !reserve_again(cut.lease, cut.segment, ring::shared_record_size(sizeof(ring::TypeId) + size),
                     reservation)) [[unlikely]] {
    set_in_lane(thread, false);
    return nullptr;
  }
  reservation.sign(thread.tid, seq++);
  return ring::store(reservation.body(), state.type());
}

[[gnu::always_inline]] inline void leave_short_cut(std::byte* values) noexcept {
  ring::commit_shared({values - sizeof(ring::TypeId) - sizeof(ring::SharedHeader)});
  set_in_lane(this_thread(), false);
}

// For C, and for events defined at run time.
[[gnu::always_inline]] inline bool write_by_short_cut(settings::Switch state,
                                                      const Call& call) noexcept {
  if (this_thread().short_cut.cursor != state.cursor() || call.time != nullptr ||
      call.in_place != nullptr) {
    return false;
  }
  Draft draft{state.type(), state.channel(), call.parts};
  if (draft.measure() > state.inline_limit()) return false;
  std::byte* const out =
      take_short_cut(state, static_cast<std::uint32_t>(draft.size - sizeof draft.type));
  if (out == nullptr) return false;
  draft.store_values(out);
  leave_short_cut(out);
  return true;
}

// The inline path, on behalf of a site. No signal handler can use the lane before `look` returns.
template <class Look>
[[gnu::always_inline]] inline bool write_inline(const Site& site, std::span<const Part> parts,
                                                Look look) noexcept {
  std::size_t fixed = 0;
  std::size_t varying = 0;
  for (const Part& part : parts) {
    if (part.unit > LOOKBACK_DETAIL_SWAPPED) return false;
    fixed += lookback_detail_fixed(part);
    varying += lookback_detail_varying(part);
  }
  lookback_detail_record record;
  if (lookback_detail_open_on(&sites_thread(), site.kind != LOOKBACK_DETAIL_UNTIMED ? 1 : 0,
                              &record, &site, fixed, varying) == 0)
    return false;
  auto* out = reinterpret_cast<std::byte*>(record.out);
  for (const Part& part : parts) out = store_part(out, part);
  look(record);
  lookback_detail_close(&record);
  return true;
}

// For sites that can't find their thread.
[[gnu::noinline]] bool write_for_plugin(const Site& site, std::span<const Part> parts) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  return write_inline(site, parts, [](const lookback_detail_record& /*record*/) {});
}

// The usual edge of a scope while spans are followed: what the inline path would have done, and a
// push or a pop on the trail.
template <bool kIsBegin>
[[gnu::always_inline]] inline bool write_scope_edge(const Site& site,
                                                    std::span<const Part> parts) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  Thread& thread = this_thread();
  Trail* const trail = thread.trail;
  const std::uint32_t* const site_word = __atomic_load_n(&site.word, __ATOMIC_ACQUIRE);
  if (trail == nullptr || thread.is_on_trail || trail->usual.planned == 0 ||
      __atomic_load_n(site_word, __ATOMIC_ACQUIRE) != trail->usual.planned ||
      trail->parts != trail->usual.parts_on->load(std::memory_order_relaxed) ||
      (kIsBegin && (trail->depth == Trail::kMaxScopes ||
                    trail->usual.max_field_in_plain !=
                        trail->usual.max_field->load(std::memory_order_relaxed)))) [[unlikely]] {
    return false;
  }
  const Raised on_trail(thread.is_on_trail);
  const auto id = static_cast<std::size_t>(site_word - trail->usual.switches);
  if (id >= ring::kMaxTypes) [[unlikely]]
    return false;
  const auto type = static_cast<ring::TypeId>(id);
  const std::uint32_t word = trail->usual.plain | static_cast<std::uint32_t>(id);
  const unsigned channel = settings::Switch{word}.channel();
  const auto number = static_cast<std::uint32_t>(parts[0].as.bits);
  const Part only_number[] = {lookback_detail_scalar(number, sizeof number)};
  const Site stand_in{&word, nullptr, nullptr, nullptr, 0, LOOKBACK_DETAIL_SPAN_BEGIN, 0, 0};
  Step end;
  bool is_long = false;
  const auto look = [&](const lookback_detail_record& record) __attribute__((always_inline)) {
    const ring::OwnLane& lane = thread.seat->lanes[channel];
    const ring::Nanos time = lane.time_base().after(ring::load<std::uint32_t>(
        reinterpret_cast<const std::byte*>(record.out) - sizeof(std::uint32_t)));
    const auto step = [&]() __attribute__((always_inline)) {
      return Step{time, lane.place_at({record.cursor->commit}), ring::Fill{record.commit}.bytes(),
                  type, static_cast<std::uint8_t>(channel)};
    };
    if constexpr (kIsBegin) {
      trail->scopes[trail->depth++] = {step(), number, 0};
    } else if (trail->depth != 0) {
      const OpenScope& innermost = trail->scopes[trail->depth - 1];
      is_long = innermost.number != number || time - innermost.begin.time >= least_outlier(*trail);
      is_long ? void(end = step()) : void(--trail->depth);
    }
  };
  if (!(kIsBegin ? write_inline(stand_in, parts, look) : write_inline(stand_in, only_number, look)))
      [[unlikely]]
    return false;
  if (is_long) [[unlikely]]
    end_scope_slowly(*existing_process(), *trail, number, end);
  return true;
}

std::uint32_t lane_of_this_cpu(const ring::Ring& ring) noexcept {
  const std::uint32_t lanes = ring.shared_lane_quota();
  if (lanes == 1) return 0;
  const ring::KeepErrno keep;
  const auto cpu = static_cast<std::uint32_t>(sched_getcpu());
  return cpu < lanes ? cpu : cpu % lanes;
}

// Writes the length words, zeros the rest, and tells the caller where its values go.
void lay_out_slots(std::byte* out, const Draft& draft, std::span<lookback_slot> slots) noexcept {
  for (std::size_t at = 0; at < slots.size(); ++at) {
    const Part& part = draft.parts[at];
    if (part.unit != 0) out = ring::store(out, part.size);
    slots[at] = {out, part.size & ring::kLengthMask};
    out = std::fill_n(out, slots[at].size, std::byte{});
  }
}

[[gnu::always_inline]] inline void write_shared(Process& process, const Draft& draft,
                                                ring::Patience patience, std::uint64_t seq,
                                                InPlace* in_place) noexcept {
  Thread& thread = this_thread();
  ring::Ring& ring = process.rings[draft.channel];
  const bool is_nested = seq == ring::SharedHeader::kUnnumbered;
  bool gives_name = false;
  ring::SharedLease lease{};
  ring::Instant instant{};
  const auto body_size = [&](const ring::SharedLease& tried) {
    lease = tried;
    gives_name = is_nested || thread.named_generation != lease.head.generation() ||
                 thread.named_in != lease.sub.data;
    return draft.size + (gives_name ? sizeof(ring::Tag) + sizeof thread.name : 0);
  };
  const auto now = [&]() __attribute__((always_inline)) {
    instant = process.timeline.now();
    return instant.time();
  };
  ring::Reservation reservation;
  if (!reserve_shared(ring, lane_of_this_cpu(ring), patience, body_size, now, reservation)) return;

  if (!is_nested) {
    thread.named_in = lease.sub.data;
    thread.named_generation = lease.head.generation();
    const std::uint32_t cursor = process.timeline.uses_counter() ? draft.channel + 1 : 0;
    if (draft.watch != nullptr) instant.window = instant.window_until(draft.watch->until);
    if (!draft.is_own) thread.short_cut = {&process, cursor, lease, instant};
  }
  if (draft.watch != nullptr) draft.watch->time = instant.time();
  reservation.sign(thread.tid, seq);
  std::byte* out = reservation.body();
  if (gives_name) {
    out = ring::store(ring::store(out, ring::Tag::name), thread.name);
    if (!is_nested && !thread.has_ended)
      ring::Rescue::note_thread(ring, thread.tid, seq, thread.name);
  }
  out = draft.store_head(out);
  if (in_place != nullptr) [[unlikely]] {
    lay_out_slots(out, draft, in_place->slots);
    in_place->reservation = reservation;
    ++thread.reservations;
    return;
  }
  draft.store_values(out);
  commit_shared(reservation);
}

// Returns false if the ring has shrunk and the thread has lost its lane.
bool write_own(Process& process, const Draft& draft, ring::Patience patience) noexcept {
  Thread& thread = this_thread();
  ring::OwnLane& lane = thread.seat->lanes[draft.channel];
  lookback_v1_cursor& cursor = thread.seat->cursors[draft.channel + 1];
  lookback_detail_set_state(&cursor, LOOKBACK_DETAIL_CLOSED);
  if (thread.short_cut.cursor == draft.channel + 1) thread.short_cut.cursor = 0;
  if (thread.name_checks < 2 && lane.seq() != 0) check_name_again(lane);
  if (lane.owner().name != thread.name) lane.rename(thread.name);
  Draft bare = draft;
  if (!draft.standing.empty()) {
    bare.contexts = {};
    bare.measure();
  }
  const auto size = static_cast<std::uint32_t>(bare.size + sizeof(std::uint32_t));
  const auto outcome = lane.write(
      process.timeline, patience, size,
      [&](std::byte* out, std::uint32_t stamp) {
        bare.store_values(ring::store(bare.store_head(out), stamp));
      },
      draft.standing);
  if (outcome == ring::OwnLane::Outcome::over_quota) {
    thread.seq[draft.channel] = lane.seq();
    lane.abandon(false);
    return false;
  }
  if (draft.watch != nullptr && outcome == ring::OwnLane::Outcome::written) [[unlikely]] {
    lane.end_window_at(draft.watch->until);
    *draft.watch = {{}, lane.latest_time(), lane.latest_place(), ring::Fill{cursor.commit}.bytes()};
  } else if (draft.is_own && outcome == ring::OwnLane::Outcome::written) [[unlikely]] {
    lane.end_window_at({});
  }
  if (thread.has_scoped && draft.standing.empty()) cursor.window = 0;
  lookback_detail_set_state(&cursor, process.timeline.uses_counter()
                                         ? std::uint8_t{LOOKBACK_DETAIL_OPEN}
                                         : ring::OwnLane::kIdle);
  return true;
}

// Picks a lane. Only a writer that interrupted no other may use the thread's own.
[[gnu::always_inline]] inline void place(Process& process, const Draft& draft,
                                         InPlace* in_place) noexcept {
  Thread& thread = thread_of(process);
  const Raised in_lane(thread.is_in_lane);
  const bool has_lane = thread.seat != nullptr && thread.seat->lanes[draft.channel].has_owner();
  const bool is_nested =
      in_lane.was_raised() ||
      (has_lane && thread.seat->cursors[draft.channel + 1].state == LOOKBACK_DETAIL_CLOSED);
  const auto patience = in_lane.was_raised() || thread.reservations != 0
                            ? ring::Patience::for_consumer
                            : ring::Patience::for_anyone;
  std::uint64_t seq = ring::SharedHeader::kUnnumbered;
  if (!is_nested && in_place == nullptr) {
    const bool may_have_lane =
        process.rings[draft.channel].channel().lane_policy == ring::LanePolicy::own;
    if (thread.seq[draft.channel] % ShortCut::kPeriod == 0) thread.seat_delay = 0;
    if ((has_lane || (may_have_lane && take_own_lane(process, draft.channel))) &&
        write_own(process, draft, patience)) {
      return;
    }
    seq = thread.seq[draft.channel]++ % ring::SharedHeader::kUnnumbered;
  }
  write_shared(process, draft, patience, seq, in_place);
}

[[gnu::noinline]] void place_slowly(Process& process, const Draft& draft,
                                    InPlace* in_place) noexcept {
  place(process, draft, in_place);
}

[[gnu::noinline, gnu::cold]] void write_loss(Process& process, unsigned channel,
                                             ring::Cause cause) noexcept {
  const Part part = lookback_detail_scalar(static_cast<std::uint64_t>(cause), sizeof cause);
  Draft draft{type_of(ring::Tag::loss), channel, {&part, 1}};
  draft.measure();
  place_slowly(process, draft, nullptr);
}

bool fits(const ring::Ring& ring, const Draft& draft) noexcept {
  return draft.size + ring::kMostOverhead <= ring.sub_buffer_size();
}

// Cuts what is over the field limit. If the record is still too big it is counted as lost.
[[gnu::noinline, gnu::cold]] void write_oversized(Process& process, Draft draft, const Call& call,
                                                  std::uint32_t max_field) noexcept {
  Part parts[LOOKBACK_DETAIL_MAX_PARTS];
  std::uint8_t codes[LOOKBACK_DETAIL_MAX_PARTS] = {};
  list_codes(call.site.types, call.site.count,
             codes + (ring::lead_size(call.site.kind) != 0 ? 1 : 0), std::end(codes));
  const std::size_t count = std::min(draft.parts.size(), std::size(parts));
  for (std::size_t at = 0; at < count; ++at) {
    const bool is_text =
        codes[at] == LOOKBACK_TYPE_TEXT || call.site.kind == LOOKBACK_DETAIL_PRINTF;
    parts[at] = cut(draft.parts[at], max_field, is_text && call.in_place == nullptr);
  }
  draft.parts = {parts, count};
  draft.measure();
  if (!fits(process.rings[draft.channel], draft)) {
    return write_loss(process, draft.channel, ring::Cause::too_big);
  }
  place_slowly(process, draft, call.in_place);
}

[[gnu::always_inline]] inline void write_draft(Process& process, Draft& draft,
                                               const Call& call) noexcept {
  const ring::Ring& ring = process.rings[draft.channel];
  const std::uint32_t max_field = ring.channel().max_field.load(std::memory_order_relaxed);
  if (draft.measure() > max_field || !fits(ring, draft)) [[unlikely]] {
    return write_oversized(process, draft, call, max_field);
  }
  place(process, draft, call.in_place);
}

std::span<const Part> filtered_parts(const Call& call) noexcept {
  if (call.all_parts != nullptr) return {call.all_parts, call.site.count};
  return call.in_place == nullptr ? call.parts : std::span<const Part>{};
}

// Apart, because it needs a few kilobytes of stack.
[[gnu::noinline]] bool write_with_contexts(Process& process, Draft draft, const Call& call,
                                           const settings::Plan* plan) noexcept {
  Contexts contexts(__builtin_frame_address(0));
  contexts.gather(process, plan != nullptr ? plan->contexts : 0, call.caller);
  draft.contexts = contexts.values();
  draft.standing = contexts.standing(process);
  if (plan != nullptr && plan->filter_reads_contexts != 0 &&
      !FilterInput{process, *plan, call.site, draft.type, filtered_parts(call), draft.contexts}
           .passes()) {
    return false;
  }
  write_draft(process, draft, call);
  return true;
}

[[gnu::always_inline]] inline bool write_planned(Process& process, Draft& draft, const Call& call,
                                                 const settings::Plan* plan) noexcept {
  if (this_thread().has_scoped ||
      (plan != nullptr && (plan->contexts | plan->filter_reads_contexts) != 0)) {
    return write_with_contexts(process, draft, call, plan);
  }
  write_draft(process, draft, call);
  return true;
}

// For write_scope_edge(). Plans are interned, so most sites of spans have this one's switch.
void note_usual_switch(Process& process, Site& site, const settings::Plan& plan,
                       const Draft& draft) noexcept {
  Thread& thread = this_thread();
  const Raised on_trail(thread.is_on_trail);
  const settings::Switch state = look_up(process, site).state;
  const ring::Entry* const entry =
      state.is_on() && !state.is_plain() ? process.catalog().at(state.plan()) : nullptr;
  if (on_trail.was_raised() || thread.trail == nullptr || entry == nullptr ||
      entry->body() != reinterpret_cast<const std::byte*>(&plan))
    return;
  const ring::Word32& limit = process.rings[draft.channel].channel().max_field;
  const std::uint32_t max_field = limit.load();
  thread.trail->usual = {process.switches,
                         &process.profile().on,
                         &limit,
                         state.bits,
                         settings::Switch::plain({}, draft.channel, max_field).bits,
                         max_field};
}

[[gnu::noinline]] bool write_profiled(Process& process, Draft draft, const Call& call,
                                      const settings::Plan* plan) noexcept {
  Draft::Watch watch{before_record(process), {}, {}, 0};
  draft.watch = &watch;
  if (plan != nullptr && plan->contexts == 0 && plan->has_filter == 0 &&
      ring::lead_size(call.site.kind) != 0)
    note_usual_switch(process, call.site, *plan, draft);
  const bool is_accepted = write_planned(process, draft, call, plan);
  // A record with the caller's own time says nothing about what this thread is doing now.
  if (watch.time != ring::Nanos{} && call.time == nullptr && call.in_place == nullptr) {
    after_record(
        process, call.site, ring::lead_size(call.site.kind) != 0 ? call.parts[0].as.bits : 0,
        {watch.time, watch.place, watch.end, draft.type, static_cast<std::uint8_t>(draft.channel)});
  }
  return is_accepted;
}

[[gnu::noinline]] bool write_accepted(Process& process, const Call& call, ring::TypeId type,
                                      unsigned channel, const settings::Plan* plan) noexcept {
  Draft draft{type, channel < process.channel_count ? channel : 0, call.parts, {}, call.time};
  if (call.time != nullptr && process.header().has_callers_times.load() == 0) [[unlikely]] {
    process.header().has_callers_times.store(1);
  }
  const Deeper deeper;
  if (this_thread().depth > kMaxDepth) [[unlikely]] {
    write_loss(process, draft.channel, ring::Cause::too_deep);
    return true;
  }
  if (process.profile().on.load(std::memory_order_relaxed) != 0)
    return write_profiled(process, draft, call, plan);
  return write_planned(process, draft, call, plan);
}

[[gnu::always_inline]] inline bool write_call(const Call& call) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  Process* const process = current_process();
  if (process == nullptr) return false;
  const BoundSite site = look_up(*process, call.site);
  if (site.state.is_plain()) {
    return write_by_short_cut(site.state, call) ||
           write_accepted(*process, call, site.type(), site.state.channel(), nullptr);
  }
  if (!site.state.is_on()) return false;

  const ring::Entry* const entry = process->catalog().at(site.state.plan());
  if (entry == nullptr || !site.has_type()) [[unlikely]] {
    write_loss(*process, 0, ring::Cause::no_type);
    return true;
  }
  const auto& plan = *reinterpret_cast<const settings::Plan*>(entry->body());
  if (plan.filter_reads_contexts == 0 &&
      !FilterInput{*process, plan, call.site, site.type(), filtered_parts(call), {}}.passes()) {
    return false;
  }
  return write_accepted(*process, call, site.type(), plan.channel, &plan);
}

[[gnu::noinline]] int write_from_site(Site& site, const Part* parts, std::size_t count,
                                      const void* caller) noexcept {
  if (lookback_detail_has_thread() == 0 && write_for_plugin(site, {parts, count})) return 1;
  return write_call({site, {parts, count}, caller}) ? 1 : 0;
}

// What write_call() would find, in the usual case. It makes no call, and so saves few registers.
[[gnu::always_inline]] inline bool is_filtered_out(const Site& site,
                                                   std::span<const Part> parts) noexcept {
  Process* const process = the_process.load(std::memory_order_acquire);
  if (process == nullptr ||
      process->stage.load(std::memory_order_acquire) != Process::Stage::announced)
    return false;
  const std::uint32_t* const word = __atomic_load_n(&site.word, __ATOMIC_ACQUIRE);
  if (type_id_of(*process, word) >= ring::kMaxTypes) return false;
  const settings::Switch state{__atomic_load_n(word, __ATOMIC_ACQUIRE)};
  if (state.is_plain() || !state.is_on()) return false;
  const ring::Entry* const entry = process->catalog().near_at(state.plan());
  return entry != nullptr && FilterInput::is_plainly_rejected(
                                 *reinterpret_cast<const settings::Plan*>(entry->body()), parts);
}

[[gnu::noinline, gnu::flatten]] int write_unless_filtered(Site& site, const Part* parts,
                                                          std::size_t count,
                                                          const void* caller) noexcept {
  return is_filtered_out(site, {parts, count}) ? 0 : write_from_site(site, parts, count, caller);
}

template <bool kIsBegin>
[[gnu::noinline]] int write_edge(Site& site, const Part* parts, std::size_t count,
                                 const void* caller) noexcept {
  if (write_scope_edge<kIsBegin>(site, {parts, count})) return 1;
  return write_unless_filtered(site, parts, count, caller);
}

}  // namespace

bool write(const Call& call) noexcept { return write_call(call); }

void write_own_record(Process& process, Draft draft) noexcept {
  const Deeper deeper;
  draft.is_own = true;
  draft.measure();
  if (this_thread().depth <= kMaxDepth && fits(process.rings[draft.channel], draft))
    place_slowly(process, draft, nullptr);
}

void count_loss(ring::Cause cause) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  if (Process* const process = current_process()) write_loss(*process, 0, cause);
}

}  // namespace lookback::runtime

[[gnu::noinline]] int lookback_v1_write(lookback_v1_site* site, const lookback_v1_part* parts,
                                        size_t count, const void* caller) noexcept {
  using namespace lookback::runtime;
  if (caller == nullptr) caller = __builtin_return_address(0);
  if (site->kind == LOOKBACK_DETAIL_SPAN_BEGIN)
    return write_edge<true>(*site, parts, count, caller);
  if (site->kind == LOOKBACK_DETAIL_SPAN_END && count == 1)
    return write_edge<false>(*site, parts, count, caller);
  return write_unless_filtered(*site, parts, count, caller);
}

int lookback_v1_write_some(lookback_v1_site* site, const lookback_v1_part* parts,
                           const void* caller) noexcept {
  lookback_v1_part written[LOOKBACK_DETAIL_MAX_PARTS];
  std::size_t count = 0;
  for (unsigned at = 0; at < site->count && count < std::size(written); ++at) {
    if ((site->types[at].flags & LOOKBACK_DETAIL_UNWRITTEN) == 0) written[count++] = parts[at];
  }
  return lookback::runtime::write({*site, {written, count}, caller, nullptr, nullptr, parts}) ? 1
                                                                                              : 0;
}

int lookback_v1_write_numbers(lookback_v1_site* site, uint64_t a, uint64_t b, uint64_t c,
                              uint64_t d, unsigned shape, const void* caller) noexcept {
  const lookback_v1_part parts[LOOKBACK_DETAIL_MAX_NUMBERS] = {
      lookback_detail_scalar(a, LOOKBACK_DETAIL_SIZE_IN(shape, 0)),
      lookback_detail_scalar(b, LOOKBACK_DETAIL_SIZE_IN(shape, 1)),
      lookback_detail_scalar(c, LOOKBACK_DETAIL_SIZE_IN(shape, 2)),
      lookback_detail_scalar(d, LOOKBACK_DETAIL_SIZE_IN(shape, 3))};
  return lookback_v1_write(site, parts, static_cast<size_t>(std::bit_width(shape / 2)), caller);
}

unsigned char* lookback_v1_reserve(uint32_t word, uint32_t size) noexcept {
  return reinterpret_cast<unsigned char*>(lookback::runtime::take_short_cut({word}, size));
}

void lookback_v1_commit(unsigned char* values) noexcept {
  lookback::runtime::leave_short_cut(reinterpret_cast<std::byte*>(values));
}
