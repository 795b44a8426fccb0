#include "recorder/watcher.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "buffer/inventory.hpp"
#include "buffer/present.hpp"

namespace lookback::recorder {

Watcher::Watcher(buffer::Buffers buffers, Options options)
    : process_(std::make_shared<buffer::FollowedProcess>(std::move(buffers), buffer::Access::read)),
      options_(std::move(options)),
      matcher_(options_.trigger.selection),
      follower_(process_, std::nullopt) {
  // The history is read for the begins of spans that are open now.
  while (const Record* record = follower_.next()) take(*record);
}

const Record* Watcher::next(Time until) {
  while (!std::exchange(holds_record_, false)) {
    if (const Record* record = follower_.next()) {
      take(*record);
      break;
    }
    if (follower_.at_end() || follower_.complete_until() > until || options_.should_stop())
      return nullptr;
    pace_.rest();
    if (follower_.look()) pace_.found_records();
  }
  holds_record_ = record_.time > until;
  return holds_record_ ? nullptr : &record_;
}

void Watcher::take(const Record& record) {
  pairer_.observe(record_ = record);
  is_match_ = is_match(matcher_, record_);
  recent_.add(record, follower_.cursor());
}

void Watcher::read_again(const std::vector<Record>& recent,
                         const std::function<void(const Record&)>& save) {
  const buffer::Cursor& cut = recent_.start();
  const Time cut_time = recent.front().time;
  // A record that was published late is among the recent ones, and is now read before the cut too.
  std::set<std::pair<std::uint32_t, Time>> late;
  for (const Record& record : recent) {
    if (record.time < cut_time) late.emplace(record.origin->tid, record.time);
  }
  // A loss that reaches past the cut counts records that were in fact read. The cursors tell how
  // many came before the cut.
  std::optional<model::KeptRecord> overlapping;
  std::uint64_t accounted = 0;
  buffer::Follower history(process_, std::nullopt);
  while (const Record* record = history.next()) {
    const buffer::Cursor& at = history.cursor();
    if (std::pair(at.time, at.ties) > std::pair(cut.time, cut.ties)) break;
    const bool is_loss = record->type->kind == Kind::lost;
    if (is_loss && loss_of(*record).cause == "overwritten" && loss_of(*record).until >= cut_time) {
      if (!overlapping) overlapping.emplace(*record);
    } else if (is_loss || !late.contains({record->origin->tid, record->time})) {
      accounted += buffer::written_records_in(*record);
      save(*record);
    }
  }
  if (!overlapping || accounted >= cut.accounted) return;
  const Record first = overlapping->view();
  const Origin process{first.origin->pid, 0, first.origin->process, "", first.origin->channel};
  save(model::LossRecord(&process, first.time, {cut.accounted - accounted, cut_time, "overwritten"})
           .record());
}

void Watcher::note_loss(const Record& lost, Time start, Time trigger, Incident& incident) const {
  const Loss loss = loss_of(lost);
  if (loss.cause != "overwritten" || !model::is_from_program(lost)) return;
  if (lost.time > trigger) {
    incident.lost_after += loss.count;
    return;
  }
  const Duration held = std::max(trigger - loss.until, Duration(0));
  if (incident.held_before && *incident.held_before <= held) return;
  incident.held_before = held;
  // What the ring holds now spans from the end of the loss to the present.
  const buffer::Buffers buffers = process_->buffers();
  const Time now(ring::read_clock() + buffers.front()->identity().epoch_offset);
  const auto laps = static_cast<double>((now - start).count()) /
                    static_cast<double>(std::max(now - loss.until, Duration(1)).count());
  const std::string& name = incident.short_channel = lost.origin->channel;
  for (const buffer::ChannelInfo& channel : buffer::channels_of(*buffers.back())) {
    if (channel.name != (name.empty() ? buffers.back()->channel_name(0) : name)) continue;
    incident.size_needed = std::bit_ceil(static_cast<std::uint64_t>(
        std::min(1.25 * laps * static_cast<double>(channel.size), 0x1p60)));
  }
}

std::optional<Incident> Watcher::save_next(const Destination& destination) {
  const Record* record = nullptr;
  while ((record = next(Time::max())) != nullptr && !is_match_) {
    if (record->type->kind == Kind::lost && loss_of(*record).cause == "overwritten") {
      unwatched_ += loss_of(*record).count;
      unwatched_until_ = std::max(unwatched_until_, loss_of(*record).until);
    }
  }
  if (record == nullptr) return std::nullopt;

  Incident incident{destination.path, record->type->name};
  Window window(options_.trigger, *record);
  const Time trigger = window.match();
  const Time start = window.start();
  incident.matches = 1;
  incident.was_outrun = unwatched_until_ > start;
  const auto trace = start_trace(destination);
  stream::TraceSink& writer = *trace;
  const auto save = [&](const Record& one) {
    if (one.type->kind != Kind::lost) {
      if (one.time < start) return;
      ++incident.events;
    } else {
      if (loss_of(one).until <= start) return;
      note_loss(one, start, trigger, incident);
    }
    writer.write(one);
  };
  const std::vector<Record> recent = recent_.all();
  if (recent_.start().accounted != 0 && recent.front().time >= start) read_again(recent, save);
  std::ranges::for_each(recent, save);
  while ((record = next(window.end())) != nullptr) {
    save(*record);
    if (record->time >= trigger && is_match_) {
      ++incident.matches;
      window.lengthen_for(*record);
    }
  }
  incident.ended_early = !holds_record_ && follower_.complete_until() <= window.end();
  const std::shared_ptr<buffer::Buffer> latest = process_->buffers().back();
  stream::Fate fate = buffer::fate_of(*latest);
  if (!incident.ended_early) fate = as_of(window.end(), fate);
  if (incident.ended_early && !latest->is_alive()) {
    buffer::Provenance provenance(*latest, process_->buffers().front()->identity().epoch_offset);
    buffer::PresentWaits(*latest).visit(provenance,
                                        [&](const Record& begin) { writer.write(begin); });
  }
  writer.note_fate(latest->identity().pid, fate);
  writer.finish();
  return incident;
}

}  // namespace lookback::recorder
