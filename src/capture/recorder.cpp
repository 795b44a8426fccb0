#include "capture/recorder.hpp"

#include <fmt/format.h>

#include "capture/finder.hpp"
#include "capture/wording.hpp"
#include "os/error.hpp"

namespace lookback::capture {
namespace {

// How much a killed recorder may leave out of its trace.
constexpr ring::Nanos kFlushPeriod = std::chrono::milliseconds(200);

}  // namespace

Recorder::Drained::Drained(const std::shared_ptr<Buffer>& buffer, Attachment::Kind how,
                           ring::Nanos epoch_offset)
    : attachment(buffer, how), kind(how), provenance(*buffer, epoch_offset) {}

void Recorder::Drained::drain(Sink& sink, bool has_ended) {
  attachment.feed().look({has_ended, false, true});
  // Until it is in charge, writers overwrite the oldest history while it is being read.
  if (kind == Attachment::Kind::visitor && !is_in_charge && !has_ended)
    attachment.feed().load_all();
  for (auto& [key, lane] : attachment.feed().lanes()) {
    while (const std::optional<Parcel> parcel = lane.take()) {
      LaneDecoder& decoder =
          decoders.try_emplace(key, provenance, parcel->piece.channel, parcel->piece.lane)
              .first->second;
      decoder.start(parcel->piece);
      decoder.write_all(sink);
      lane.put(*parcel);
    }
    lane.announce_drained();
  }
}

const std::filesystem::path& Recorder::await_births(ring::Bytes rules) {
  control_.emplace(mode_, rules);
  wake_link_ = &control_->shared().link;
  return control_->path();
}

bool Recorder::attach(const Buffers& buffers) {
  if (buffers_.empty()) epoch_offset_ = buffers.front()->identity().epoch_offset;
  if (!processes_.insert(buffers.front()->identity().process).second) return false;
  attach_new_buffers(visited_.emplace_back(buffers));
  return true;
}

void Recorder::attach_new_buffers(Visited& visited) {
  visited.is_running = visited.process.is_running();
  const Buffers buffers = visited.process.buffers();
  while (visited.attached < buffers.size()) {
    Drained& drained = buffers_.emplace_back(buffers[visited.attached++], Attachment::Kind::visitor,
                                             epoch_offset_);
    if (buffers_.size() == 1) wake_link_ = &drained.attachment.link();
    // A flight recorder's ring is full. In discard mode it is emptied first, so that attaching
    // doesn't itself cost new records.
    if (mode_ == ring::Mode::block) {
      drained.attachment.take_charge(mode_);
      drained.is_in_charge = true;
    }
  }
}

void Recorder::find_newborns() {
  births_seen_ = control_->shared().births.load();
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path& path : buffer_files(control_->path().parent_path())) {
    try {
      errno = 0;
      if (!files_seen_.contains(path)) {
        const std::shared_ptr<Buffer> buffer = open_found(path, Access::write);
        if (!buffer) continue;
        if (control_->is_parent_of(*buffer)) {
          buffers_.emplace_back(buffer, Attachment::Kind::parent, epoch_offset_);
          processes_.insert(buffer->identity().process);
        }
      }
    } catch (const Error& error) {
      // Other programs' buffers, of other versions, may be in the folder.
      if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
        problems_.add(error.what());
        continue;
      }
    }
    seen.insert(path);
  }
  files_seen_ = std::move(seen);
}

void Recorder::retire(Drained& drained) {
  Buffer& buffer = drained.attachment.buffer();
  for (const std::string& sentence : buffer.damage().sentences()) problems_.add(sentence);
  drained.is_done = true;
}

void Recorder::drain_all(Sink& sink, bool thoroughly) {
  if (control_ && (thoroughly || control_->shared().births.load() != births_seen_)) find_newborns();
  for (Visited& visited : visited_) {
    try {
      if (thoroughly && visited.is_running) attach_new_buffers(visited);
    } catch (const Error& error) {
      problems_.add(error.what());
    }
  }
  for (Drained& drained : buffers_) {
    if (drained.is_done) continue;
    const Buffer& buffer = drained.attachment.buffer();
    const bool has_ended = (thoroughly || buffer.exit_status()) && !buffer.is_alive();
    if (thoroughly || has_ended || drained.attachment.is_pressing()) drained.drain(sink, has_ended);
    if (has_ended) {
      retire(drained);
    } else if (drained.kind == Attachment::Kind::visitor &&
               !std::exchange(drained.is_in_charge, true)) {
      drained.attachment.take_charge(mode_);
    }
  }
  for (const auto& feed : feeds_) feed->drain(sink);
}

// A buffer stays until its records are on disk.
void Recorder::flush(Sink& sink) {
  sink.flush();
  last_flush_ = ring::read_clock();
  buffers_.remove_if([this](const Drained& drained) {
    if (!drained.is_done || drained.kind != Attachment::Kind::parent) return false;
    const Buffer& buffer = drained.attachment.buffer();
    blocked_before_ += drained.attachment.blocked();
    const bool is_still_needed = buffer.is_alive() && !buffer.exit_status();
    if (!is_still_needed && buffer.identity().keep != ring::Keep::always)
      unlink(buffer.path().c_str());
    return true;
  });
}

void Recorder::step(Sink& sink, ring::Nanos most) {
  std::vector<Doorbell> doorbells{{wake_link_.load(), wake_link_.load()->doorbell.load()}};
  for (const Drained& drained : buffers_) {
    ring::Link& link = drained.attachment.link();
    if (drained.kind == Attachment::Kind::visitor && &link != doorbells.front().link) {
      doorbells.push_back({&link, link.doorbell.load()});
    }
  }
  const ring::Nanos now = ring::read_clock();
  const bool thoroughly = now - last_thorough_ >= kLongestSleep;
  if (thoroughly) last_thorough_ = now;
  drain_all(sink, thoroughly);
  if (now - last_flush_ >= kFlushPeriod) flush(sink);
  const ring::Nanos left = std::min(most, last_thorough_ + kLongestSleep - ring::read_clock());
  if (left > ring::Nanos(0) && !was_woken_.exchange(false)) sleep_on(doorbells, left);
}

void Recorder::wake() {
  was_woken_.store(true);
  ring::ring_doorbell(*wake_link_.load());
}

void Recorder::finish(Sink& sink) {
  drain_all(sink, true);
  for (const auto& feed : feeds_) feed->finish(sink);
  for (Drained& drained : buffers_) retire(drained);
  flush(sink);
}

bool Recorder::has_live_process() const {
  return !std::ranges::all_of(buffers_, &Drained::is_done) ||
         std::ranges::any_of(visited_, &Visited::is_running);
}

ring::Nanos Recorder::blocked() const {
  ring::Nanos sum = blocked_before_;
  for (const Drained& drained : buffers_) sum += drained.attachment.blocked();
  return sum;
}

std::vector<std::string> Recorder::problems() const {
  std::vector<std::string> all = problems_.sentences();
  if (const std::uint32_t failures = control_ ? control_->shared().failures.load() : 0;
      failures != 0) {
    all.push_back(
        fmt::format("the records of {} are lost, for lack of a buffer in {}: {}",
                    count_text(failures, "process"), control_->path().parent_path().string(),
                    os::error_text(static_cast<int>(control_->shared().last_error.load()))));
  }
  return all;
}

}  // namespace lookback::capture
