#include "buffer/lane_decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/payload.hpp"

namespace lookback::buffer {
namespace {

std::string_view name_of(ring::Cause cause) {
  constexpr std::array<std::string_view, 5> kNames{"full", "no_memory", "too_big", "too_deep",
                                                   "no_type"};
  return static_cast<std::size_t>(cause) < kNames.size() ? kNames[static_cast<std::size_t>(cause)]
                                                         : "unknown";
}

[[gnu::always_inline]] inline Time with_offset(ring::Nanos time, ring::Nanos offset) {
  const auto sum =
      static_cast<std::uint64_t>(time.count()) + static_cast<std::uint64_t>(offset.count());
  return Time(Duration(static_cast<std::int64_t>(sum & INT64_MAX)));
}

[[gnu::always_inline]] inline std::uint64_t span_in(ring::Bytes values, std::uint32_t lead_size) {
  if (lead_size == 0) return 0;
  return lead_size == 4 ? ring::load<std::uint32_t>(values.data())
                        : ring::load<std::uint64_t>(values.data());
}

}  // namespace

Provenance::Provenance(Buffer& buffer, ring::Nanos offset, model::StackPool* stacks)
    : Provenance([&buffer](ring::TypeId id) { return copy_type_entry(buffer.catalog(), id); },
                 [&buffer](std::string_view what) { buffer.report(what); }) {
  pid = buffer.identity().pid;
  process = buffer.process_name();
  for (std::uint32_t channel = 0; channel < buffer.channel_count(); ++channel) {
    channels.push_back(buffer.channel_name(channel));
  }
  created = buffer.identity().created;
  epoch_offset = offset;
  for (const Suspend& suspend : buffer.dating().suspends) add_suspend(suspend);
  code = CodeNames(buffer, stacks);
}

void Provenance::add_suspend(const Suspend& suspend) {
  suspends.push_back(suspend);
  awake_since = std::max(awake_since, suspend.end);
}

Provenance::Provenance(TypeTable::Fetch fetch, std::function<void(std::string_view)> report_damage)
    : types(std::move(fetch)), report(std::move(report_damage)) {}

LaneDecoder::LaneDecoder(Provenance& provenance, std::uint32_t channel, std::uint32_t lane)
    : provenance_(&provenance),
      channel_(channel),
      lane_(lane),
      last_time_(provenance.created),
      origin_{provenance.pid, 0, provenance.process, "",
              channel != 0 ? provenance.channels.at(channel) : ""} {
  record_.origin = &origin_;
}

Time Provenance::date_of(ring::Nanos time) const {
  return with_offset(with_offset(time, epoch_offset).time_since_epoch(),
                     -suspended_since(suspends, time));
}

[[gnu::always_inline]] inline Time LaneDecoder::time_of(ring::Nanos time) const {
  if (time >= provenance_->awake_since) [[likely]]
    return with_offset(time, provenance_->epoch_offset);
  return provenance_->date_of(time);
}

LanePosition LaneDecoder::position() const {
  return {channel_, lane_, stored_, dropped_, last_time_};
}

void LaneDecoder::start(const Piece& piece) {
  is_late_ = piece.content == Piece::Content::late_record;
  bytes_ = {};
  if (piece.content == Piece::Content::books) {
    apply(ring::Untrusted(piece.bytes).take<LossCounters>());
  } else if (is_late_) {
    if (is_shared()) bytes_ = ring::Untrusted(piece.bytes);
  } else if (!piece.bytes.empty()) {
    start_records(piece);
  }
}

void LaneDecoder::start_records(const Piece& piece) {
  if (piece.offset != 0 && (piece.first_seq != piece_seq_ || piece.offset != piece_end_)) return;
  bytes_ = ring::Untrusted(piece.bytes);
  piece_end_ = piece.offset + piece.bytes.size();
  if (piece.offset != 0) return;
  seq_ = piece_seq_ = piece.first_seq;
  setting_ = {};
  // A thread gives its name again in each sub-buffer. Late records may need the last few.
  if (names_->size() > 16384) names_->clear();
  widen_gap(piece.first_seq, bytes_.take<ring::Opening>());
}

void LaneDecoder::apply(const LossCounters& books) {
  if (is_shared() && books.owner.tid != 0)
    (*names_)[books.owner.tid] = ring::text_in(books.owner.name.text);
  if (books.is_damaged != 0) gap_is_damage_ = true;
  if (books.torn != 0) add_loss({}, 0, books.torn, "torn", last_time_, last_time_);
  if (books.missed != 0) add_loss({}, 0, books.missed, "overwritten", last_time_, last_time_);
  widen_gap(books.stored, books.drops);
  if (books.is_clearing != 0) {
    gap_.stored += std::exchange(gap_.dropped, 0);
    close_gap(books.owner, books.until, "cleared");
    last_time_ = std::max(last_time_, books.until);
  } else if (has_gap_) {
    close_gap(books.owner, std::max(books.until, books.drops.until));
  }
}

void LaneDecoder::widen_gap(std::uint64_t stored, const ring::Opening& drops) {
  if (stored <= stored_ && drops.dropped <= dropped_) return;
  if (!has_gap_) gap_ = {stored_ + dropped_};
  has_gap_ = true;
  if (stored > stored_) gap_.stored += stored - std::exchange(stored_, stored);
  if (drops.dropped > dropped_) {
    gap_.dropped += drops.dropped - std::exchange(dropped_, drops.dropped);
    gap_.drops = drops;
  }
}

void LaneDecoder::close_gap(const ring::Owner& owner, ring::Nanos until, std::string_view cause) {
  until = std::max(until, last_time_);
  if (cause.empty()) cause = gap_is_damage_ ? "damaged" : "overwritten";
  add_loss(owner, gap_.position, gap_.stored, cause, last_time_, until);
  if (gap_.dropped != 0) {
    const ring::Nanos since =
        std::clamp(std::max(gap_.drops.since, drops_told_until_), last_time_, until);
    drops_told_until_ = std::clamp(gap_.drops.until, since, until);
    add_loss(owner, gap_.position + gap_.stored, gap_.dropped, name_of(gap_.drops.cause), since,
             drops_told_until_);
  }
  gap_ = {};
  has_gap_ = gap_is_damage_ = false;
}

// What lies before the owner took the lane was written by threads that are no longer known.
void LaneDecoder::add_loss(const ring::Owner& owner, std::uint64_t position, std::uint64_t count,
                           std::string_view cause, ring::Nanos since, ring::Nanos until) {
  blocks_.break_off();
  const std::uint64_t taken_at = owner.origin + owner.earlier;
  const std::uint64_t unknown =
      owner.tid == 0 ? count : std::min(count, taken_at - std::min(taken_at, position));
  Origin origin{origin_.pid, 0, origin_.process, "", origin_.channel};
  if (unknown != 0)
    losses_.emplace_back(origin, time_of(since), Loss{unknown, time_of(until), cause}, std::nullopt,
                         since);
  if (unknown == count) return;
  origin.tid = owner.tid;
  origin.thread = ring::text_in(owner.name.text);
  losses_.emplace_back(origin, time_of(since), Loss{count - unknown, time_of(until), cause},
                       position + unknown - owner.origin, since);
}

[[gnu::always_inline]] inline std::optional<std::size_t> LaneDecoder::measure(ring::TypeId type,
                                                                              ring::Bytes bytes) {
  const StoredType& stored = provenance_->types[type];
  if (stored.fixed_size) [[likely]]
    return stored.fixed_size;
  if (stored.type == nullptr || bytes.size() < stored.lead_size) return std::nullopt;
  const auto checked = model::check_payload(stored.type->fields, bytes.subspan(stored.lead_size));
  if (!checked) return std::nullopt;
  record_.truncated = record_.truncated || checked->truncated;
  return stored.lead_size + checked->size;
}

// CPUs' counters may differ by a few ticks, and an untimed event has none. It comes a nanosecond
// after the record before, so that it keeps its place in any tool that sorts by time.
[[gnu::always_inline]] inline ring::Nanos LaneDecoder::time_after(ring::Nanos last,
                                                                  ring::Nanos time,
                                                                  ring::TypeId type) {
  if (time > last) [[likely]]
    return time;
  const bool is_untimed = static_cast<std::uint32_t>(type) < ring::kMaxTypes &&
                          last != ring::Nanos::max() && provenance_->types[type].type->is_untimed;
  return last + ring::Nanos(is_untimed ? 1 : 0);
}

// Each take returns true if it leaves a record in `record_`.

[[gnu::always_inline]] inline bool LaneDecoder::build(ring::Nanos time) {
  if (!is_late_) time = last_time_ = time_after(last_time_, time, decoded_.values.type);
  written_at_ = time;
  record_.time = time_of(decoded_.callers_time.value_or(time));
  record_.context = {};
  record_.stack = nullptr;
  if (static_cast<std::uint32_t>(decoded_.values.type) >= ring::kMaxTypes) [[unlikely]]
    return build_unusual();
  const StoredType& stored = provenance_->types[decoded_.values.type];
  const ring::Bytes values = decoded_.values.bytes;
  record_.type = stored.type;
  record_.fields = values.subspan(stored.lead_size);
  record_.span = span_in(values, stored.lead_size);
  if (stored.needs_rewriting) [[unlikely]]
    return rewrite(stored);
  return decoded_.context_count == 0 || build_unusual();
}

[[gnu::always_inline]] inline bool LaneDecoder::take_own() {
  record_.truncated = false;
  if (!ring::decode<true>(
          bytes_, setting_,
          decoded_, [this](ring::TypeId type, ring::Bytes bytes) __attribute__((always_inline)) {
            return measure(type, bytes);
          })) [[unlikely]] {
    give_up();
    return false;
  }
  if (setting_.owner_changed) [[unlikely]] {
    setting_.owner_changed = false;
    origin_.tid = setting_.owner.tid;
    origin_.thread = ring::text_in(setting_.owner.name.text);
  }
  if (has_gap_) [[unlikely]]
    close_gap(setting_.owner, decoded_.time);
  const std::uint64_t seq = seq_++;
  if (seq < stored_) [[unlikely]]
    return false;  // it was cleared
  stored_ = seq_;
  record_.seq = seq + dropped_ - setting_.owner.origin;
  return build(decoded_.time);
}

bool LaneDecoder::take_shared() {
  const auto header = bytes_.take<ring::SharedHeader>();
  ring::Untrusted body(bytes_.take_bytes(std::size_t{header.claim.size()} - sizeof header));
  record_.truncated = false;
  if (!bytes_.sound() ||
      (header.claim.committed() && (!ring::decode<false>(
                                        body, setting_, decoded_,
                                        [this](ring::TypeId type, ring::Bytes bytes) __attribute__((
                                            always_inline)) { return measure(type, bytes); }) ||
                                    body.rest().size() >= 8))) {
    give_up();
    return false;
  }
  const bool was_cleared = !is_late_ && seq_++ < stored_;
  if (!is_late_) stored_ = std::max(stored_, seq_);
  if (!header.claim.committed()) return false;  // the feed comes back to it
  if (decoded_.name) (*names_)[header.tid()] = ring::text_in(decoded_.name->text);
  if (was_cleared) return false;
  if (has_gap_) close_gap({}, header.time);
  if (decoded_.name || origin_.tid != header.tid()) {
    origin_.tid = header.tid();
    origin_.thread = (*names_)[header.tid()];
  }
  record_.seq =
      header.seq() != ring::SharedHeader::kUnnumbered ? std::optional(header.seq()) : std::nullopt;
  return build(header.time);
}

bool LaneDecoder::rewrite(const StoredType& stored) {
  if (stored.is_evidence) {
    evidence_.decode(record_, written_at_, provenance_->code);
    return true;
  }
  const EventType& module = *stored.blocks;
  if (decoded_.context_count != 0 && !build_unusual()) return false;
  blocks_.make_branch(record_, module, !is_shared(), provenance_->code);
  return true;
}

bool LaneDecoder::build_unusual() {
  const ring::Values& values = decoded_.values;
  if (values.type == type_of(ring::Tag::loss)) {
    const Loss loss{1, record_.time, name_of(ring::load<ring::Cause>(values.bytes.data()))};
    losses_.emplace_back(origin_, record_.time, loss, record_.seq, written_at_);
    return false;
  }
  if (values.type == type_of(ring::Tag::mark)) {
    const auto checked = model::check_payload(model::mark_type().fields, values.bytes);
    record_.type = checked ? &model::mark_type() : nullptr;
    record_.truncated = checked && checked->truncated;
    record_.fields = values.bytes;
    record_.span = 0;
  } else {
    const std::span contexts(decoded_.contexts, decoded_.context_count);
    record_.type = provenance_->types.with_contexts(values.type, contexts);
    context_.clear();
    ring::Bytes previous;
    for (const ring::Values& context : contexts) {
      if (provenance_->types[context.type].lists_modules) {
        record_.stack = provenance_->code.stack_of(previous, context.bytes, stack_);
      } else {
        context_.insert(context_.end(), context.bytes.begin(), context.bytes.end());
      }
      previous = context.bytes;
    }
    record_.context = context_;
  }
  if (record_.type == nullptr) give_up();
  return record_.type != nullptr;
}

// Where the next record starts is no longer known, so the rest of the sub-buffer is a gap.
void LaneDecoder::give_up() {
  provenance_->report(fmt::format(
      "record {} in lane {} of channel '{}' is damaged, as are those after it in its sub-buffer",
      seq_, lane_, provenance_->channels.at(channel_)));
  bytes_ = {};
  piece_end_ = 0;
  gap_is_damage_ = true;
}

// SIZE_MAX unless the values are sound and none was cut short.
[[gnu::noinline]] std::size_t LaneDecoder::measure_whole(ring::TypeId type, ring::Bytes bytes) {
  const std::optional<std::size_t> size = measure(type, bytes);
  return size && !record_.truncated ? *size : SIZE_MAX;
}

// Stops in front of anything but a usual record of an own lane, and leaves that to next().
model::Run LaneDecoder::take_run(std::span<model::Run::Item> room) {
  if (is_shared() || !losses_.empty() || holds_record_ || evidence_.has_end() || has_gap_ ||
      seq_ < stored_ || setting_.base.scale == 0 || setting_.standing_size != 0 ||
      last_time_ < provenance_->awake_since) {
    return {};
  }
  constexpr std::size_t kHeader = sizeof(ring::TypeId) + sizeof(std::uint32_t);
  const std::span<const StoredType> types = provenance_->types.known();
  const ring::TimeBase base = setting_.base;
  const ring::Nanos offset = provenance_->epoch_offset;
  ring::Bytes rest = bytes_.rest();
  ring::Nanos last = last_time_;
  ring::TypeId latest{};
  const StoredType* stored = nullptr;
  std::size_t size = 0;
  std::size_t count = 0;
  record_.truncated = false;
  for (; count < room.size() && rest.size() >= kHeader; ++count) {
    const auto type = ring::load<ring::TypeId>(rest.data());
    // In a run of one type, the next record's place doesn't have to wait for the table.
    if (type != latest || count == 0 || !stored->fixed_size) {
      if (static_cast<std::size_t>(type) >= types.size()) break;
      stored = &types[static_cast<std::size_t>(type)];
      if (stored->type == nullptr || stored->needs_rewriting) break;
      size = stored->fixed_size ? *stored->fixed_size : measure_whole(type, rest.subspan(kHeader));
    }
    if (size > rest.size() - kHeader) break;
    const ring::Nanos time =
        time_after(last, base.after(ring::load<std::uint32_t>(rest.data() + sizeof type)), type);
    const ring::Bytes values = rest.subspan(kHeader, size);
    room[count] = {stored->type, with_offset(time, offset), span_in(values, stored->lead_size),
                   values.subspan(stored->lead_size)};
    // Only in a damaged buffer does a time wrap.
    if (room[count].time < with_offset(last, offset)) break;
    latest = type;
    last = time;
    rest = rest.subspan(kHeader + size);
  }
  const model::Run run{&origin_, seq_ + dropped_ - setting_.owner.origin, room.first(count)};
  if (count == 0) return run;
  bytes_ = ring::Untrusted(rest);
  decoded_.values.type = latest;
  decoded_.time = written_at_ = last_time_ = last;
  stored_ = seq_ += count;
  return run;
}

void LaneDecoder::write_all(Sink& sink) {
  std::array<model::Run::Item, 256> room;
  while (const Record* record = next()) {
    sink.write(*record);
    for (model::Run run = take_run(room); !run.items.empty(); run = take_run(room)) {
      model::write_run(sink, run);
    }
  }
}

const Record* LaneDecoder::next() {
  if (!losses_.empty() || is_shared() || bytes_.empty() || evidence_.has_end()) [[unlikely]]
    return next_slowly();
  holds_record_ = take_own();
  if (!holds_record_ || !losses_.empty()) [[unlikely]]
    return next_slowly();
  holds_record_ = false;
  return &record_;
}

const Record* LaneDecoder::next_slowly() {
  if (std::exchange(front_loss_was_given_, false)) losses_.pop_front();
  if (losses_.empty() && !holds_record_ && evidence_.has_end()) {
    evidence_.take_end(record_);
    holds_record_ = true;
  }
  while (losses_.empty() && !holds_record_ && !bytes_.empty()) {
    holds_record_ = is_shared() ? take_shared() : take_own();
  }
  if (losses_.empty() && !holds_record_ && has_gap_) close_gap(setting_.owner, last_time_);
  if (!losses_.empty()) {
    front_loss_was_given_ = true;
    written_at_ = losses_.front().at;
    return &losses_.front().record.record();
  }
  if (!std::exchange(holds_record_, false)) return nullptr;
  if (!is_late_) written_at_ = last_time_;
  return &record_;
}

}  // namespace lookback::buffer
