#include "capture/watcher.hpp"

#include <algorithm>
#include <bit>

#include "capture/inventory.hpp"
#include "ctf/folder.hpp"
#include "ctf/writer.hpp"

namespace lookback::capture {

Watcher::Watcher(Buffers buffers, Options options)
    : process_(std::make_shared<FollowedProcess>(std::move(buffers), Access::read)),
      options_(std::move(options)),
      matcher_(options_.trigger) {
  // The history is read for the begins of spans that are open now.
  start_over();
  while (const Record* record = follower_->next()) pairer_.observe(record_ = *record);
}

void Watcher::start_over() {
  follower_ = std::make_unique<Follower>(process_, std::nullopt);
  pairer_ = {};
}

const Record* Watcher::next(Time until) {
  while (!std::exchange(holds_record_, false)) {
    if (const Record* record = follower_->next()) {
      pairer_.observe(record_ = *record);
      break;
    }
    if (follower_->at_end() || follower_->complete_until() > until || options_.should_stop())
      return nullptr;
    pace_.rest();
    if (follower_->look()) pace_.found_records();
  }
  holds_record_ = record_.time > until;
  return holds_record_ ? nullptr : &record_;
}

bool Watcher::is_match(const Record& record) {
  return record.type->kind != Kind::lost && matcher_.matches(record);
}

void Watcher::note_loss(const Record& lost, Time start, Time trigger, Incident& incident) const {
  const Loss loss = loss_of(lost);
  if (loss.cause != "overwritten") return;
  if (lost.time > trigger) {
    incident.lost_after += loss.count;
    return;
  }
  const Duration held = std::max(trigger - loss.until, Duration(0));
  if (incident.held_before && *incident.held_before <= held) return;
  incident.held_before = held;
  // What the ring holds now spans from the end of the loss to the present.
  const Buffers buffers = process_->buffers();
  const Time now(ring::read_clock() + buffers.front()->identity().epoch_offset);
  const auto laps = static_cast<double>((now - start).count()) /
                    static_cast<double>(std::max(now - loss.until, Duration(1)).count());
  const std::string& name = incident.short_channel = lost.origin->channel;
  for (const ChannelInfo& channel : channels_of(*buffers.back())) {
    if (channel.name != (name.empty() ? buffers.back()->channel_name(0) : name)) continue;
    incident.size_needed = std::bit_ceil(static_cast<std::uint64_t>(
        std::min(1.25 * laps * static_cast<double>(channel.size), 0x1p60)));
  }
}

std::optional<Incident> Watcher::save_next(const std::filesystem::path& folder) {
  const Record* record = nullptr;
  while ((record = next(Time::max())) != nullptr && !is_match(*record)) {
    if (record->type->kind == Kind::lost && loss_of(*record).cause == "overwritten")
      unwatched_ += loss_of(*record).count;
  }
  if (record == nullptr) return std::nullopt;

  Incident incident{folder, record->type->name};
  const Time trigger = record->time;
  const Time start = trigger - record->duration.value_or(Duration(0)) - options_.before;
  const Time latest_end = trigger + 10 * (options_.before + options_.after);
  Time end = trigger + options_.after;
  start_over();
  ctf::prepare_output(folder, false);
  ctf::TraceWriter writer(folder);
  while ((record = next(end)) != nullptr) {
    if (record->type->kind == Kind::lost) {
      if (loss_of(*record).until <= start) continue;
      note_loss(*record, start, trigger, incident);
    } else if (record->time < start) {
      continue;
    } else {
      ++incident.events;
    }
    writer.write(*record);
    if (record->time >= trigger && is_match(*record)) {
      ++incident.matches;
      end = std::clamp(record->time + options_.after, end, latest_end);
    }
  }
  writer.finish();
  incident.matches = std::max<std::uint64_t>(incident.matches, 1);
  incident.ended_early = !holds_record_ && follower_->complete_until() <= end;
  return incident;
}

}  // namespace lookback::capture
