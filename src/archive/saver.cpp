#include "archive/saver.hpp"

#include <fmt/format.h>

#include "base/console.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "buffer/inventory.hpp"
#include "buffer/kept_outliers.hpp"
#include "buffer/present.hpp"

namespace lookback::archive {
namespace {

// A process that writes nothing may hang, so the archive notes that it is still there.
constexpr std::chrono::seconds kQuietSyncPeriod{60};
constexpr std::chrono::hours kLongestFile{1};

}  // namespace

Saver::Saver(const buffer::Buffers& buffers, Store& store, const Limits& limits)
    : store_(store),
      limits_(limits),
      process_(std::make_shared<buffer::FollowedProcess>(buffers, buffer::Access::read)),
      identity_(buffers.front()->identity()),
      place_(store.place_for(buffers)),
      reports_gaps_(place_.cursor.has_value()) {
  std::vector<buffer::KeptOutliers> outliers;
  std::vector<std::vector<buffer::RescuedParcel>> restored;
  for (const auto& each : buffers) {
    restored.push_back(outliers.emplace_back(*each, buffer::fate_of(*each)).take_parcels());
    for (const buffer::ChannelInfo& channel : buffer::channels_of(*each))
      ring_size_ = std::min(ring_size_, std::max<std::uint64_t>(channel.size, 1));
  }
  const std::optional<buffer::Cursor> from =
      place_.cursor ? std::optional(buffer::Cursor::parse(*place_.cursor)) : std::nullopt;
  follower_.emplace(process_, from, nullptr, std::move(restored));
  sync();
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    buffer::Provenance provenance(*buffers[index], identity_.epoch_offset);
    outliers[index].visit(provenance, [&](const Record& note) {
      if (!from || note.time >= provenance.date_of(from->time)) write(note);
    });
  }
}

packed::Writer& Saver::writer() {
  if (!writer_) {
    writer_.emplace(store_.new_file(place_.folder),
                    packed::WriterOptions{.host = std::string(ring::text_in(identity_.host)),
                                          .block_records = limits_.block_records()});
    Store::sync_folder(place_.folder);
  }
  return *writer_;
}

void Saver::write(const Record& record) {
  if (record.time < oldest_ && record.type->kind != Kind::lost) return;
  if (!file_from_ && record.type->kind != Kind::lost) file_from_ = std::max(latest_, record.time);
  writer().write(record);
  has_news_ = true;
  latest_ = std::max(latest_, record.time);
  if (model::role_of(record) == model::Role::none) return;
  if (buffer::is_derived(record)) last_waits_[record.origin->tid] = record.span;
  if (record.type->kind == Kind::lost && reports_gaps_ && loss_of(record).cause == "overwritten")
    missed_ += loss_of(record).count;
}

// A ring may hold a month, and a file goes only when all of it is too old.
bool Saver::is_file_full() const {
  return open_size() >= limits_.file_size() ||
         (limits_.age && file_from_ &&
          base::between(*file_from_, latest_) > limits_.file_age(Duration::max()));
}

double Saver::step() {
  constexpr std::uint64_t kRecordHead = 10;
  const Time now(ring::read_clock() + identity_.epoch_offset);
  if (process_->is_running() || std::ranges::any_of(buffers(), &buffer::Buffer::is_alive))
    alive_until_ = now;
  if (limits_.age) oldest_ = base::plus(now, -*limits_.age);
  follower_->look();
  std::uint64_t bytes = 0;
  bool is_full = false;
  // A wait's begin and end are one record to a cursor, so no file ends between them.
  for (const Record* record = nullptr; !is_full && (record = follower_->next()) != nullptr;) {
    write(*record);
    bytes += kRecordHead + record->fields.size();
    is_full = is_file_full() && !buffer::is_derived(*record);
  }
  reports_gaps_ = reports_gaps_ || !is_full;
  has_ended_ = !is_full && follower_->at_end();
  if (has_ended_) write_last_waits();
  const Clock::time_point at = Clock::now();
  if (has_news_ && !first_record_at_) first_record_at_ = at;
  if (has_ended_) {
    close_file();
  } else if (is_file_full() ||
             at - first_record_at_.value_or(at) > limits_.file_age(kLongestFile)) {
    start_new_file();
  } else if (at - synced_at_ >= (has_news_ ? kSyncPeriod : kQuietSyncPeriod)) {
    sync();
  }
  return is_full ? 1 : static_cast<double>(bytes) / static_cast<double>(ring_size_);
}

void Saver::write_last_waits() {
  const buffer::Buffers all = buffers();
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index]->profile_area().cell_count() == 0 || buffer::has_called_exec(all, index))
      continue;
    buffer::Provenance provenance(*all[index], identity_.epoch_offset);
    buffer::PresentWaits(*all[index]).visit(provenance, [this](const Record& begin) {
      // A thread shows a wait until just after it has recorded it.
      const auto last = last_waits_.find(begin.origin->tid);
      if (last == last_waits_.end() || last->second != begin.span) write(begin);
    });
  }
  for (const std::string& sentence : follower_->damage()) base::say(sentence);
}

stream::Fate Saver::fate() const {
  stream::Fate fate;
  for (const auto& each : buffers()) stream::update(fate, buffer::fate_of(*each));
  // A file outlasts the moment at which its process was running.
  if (!has_ended_) fate = stream::as_of(std::nullopt, fate);
  fate.alive_until = alive_until_;
  if (latest_ != Time::min()) fate.alive_until = std::max(alive_until_.value_or(latest_), latest_);
  return fate;
}

std::string Saver::title() const {
  return fmt::format("{} ({})", buffers().back()->process_name(), identity_.pid);
}

void Saver::sync() {
  buffer::Cursor::Letters letters;
  packed::SavedUpTo saved{has_ended_, std::string(follower_.value().cursor().text(letters)), {}};
  for (const auto& each : buffers()) saved.buffers.push_back(each->identity().nonce);
  writer().note_fate(identity_.pid, fate());
  writer().sync(saved.text());
  synced_at_ = Clock::now();
  has_news_ = false;
  constexpr std::size_t kMostThreads = 1 << 14;
  if (last_waits_.size() > kMostThreads) last_waits_.clear();
  if (missed_ == 0 ||
      (!has_ended_ && reported_at_ && synced_at_ - *reported_at_ < kQuietSyncPeriod))
    return;
  reported_at_ = synced_at_;
  base::say(
      fmt::format("{} overwrote {} before they were saved. The archive shows the gap as a loss",
                  title(), base::count_text(std::exchange(missed_, 0), "record")));
}

void Saver::start_new_file() {
  close_file();
  sync();
}

void Saver::close_file() {
  sync();
  writer().finish();
  writer_.reset();
  first_record_at_.reset();
  file_from_.reset();
  store_.note_closed(place_.folder);
  if (has_ended_) base::say(fmt::format("saved {}: {}", title(), stream::ending_text(fate())));
}

}  // namespace lookback::archive
