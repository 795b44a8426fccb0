#include "recorder/recorder.hpp"

#include <fmt/format.h>

#include <lookback/detail/code.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "ring/type_entry.hpp"

namespace lookback::recorder {
namespace {

// How much a killed recorder may leave out of its trace.
constexpr ring::Nanos kFlushPeriod = std::chrono::milliseconds(200);

}  // namespace

Recorder::Drained::Drained(const std::shared_ptr<buffer::Buffer>& buffer,
                           buffer::Attachment::Kind how, ring::Nanos epoch_offset,
                           bool translates_ids)
    : attachment(buffer, how),
      kind(how),
      decoding(std::make_shared<Decoding>(buffer, epoch_offset - clock_lead(*buffer))) {
  if (translates_ids && is_in_other_pid_namespace(*buffer)) ids.emplace(*buffer);
}

// Records with the `caller` or `stack` context, evidence and compiled-in blocks are named as they
// are decoded. A type is in the catalog before its first record is in a ring.
bool Recorder::Drained::has_new_type_with_addresses() {
  const ring::Catalog catalog = attachment.buffer().catalog();
  while (types_seen < catalog.type_count())
    unread_types.push_back(static_cast<ring::TypeId>(types_seen++));
  bool is_found = false;
  std::erase_if(unread_types, [&](ring::TypeId id) {
    const auto entry = buffer::copy_type_entry(catalog, id);
    const auto type = entry ? ring::parse_type(*entry) : std::nullopt;
    is_found = is_found || (type && (type->name == ring::kModulesContext ||
                                     (type->name == ring::kEvidenceName &&
                                      attachment.buffer().profile_area().cell_count() != 0) ||
                                     type->file.starts_with(detail::code::kBlocksFolder)));
    return entry.has_value();
  });
  return is_found;
}

void Recorder::Drained::drain(TraceOutput& output, bool has_ended) {
  attachment.feed().look({has_ended, false, true});
  // Every thread that the look saw has started by now.
  if (ids) output.translate(decoding, ids->pid(), ids->new_threads());
  // Until it is in charge, writers overwrite the oldest history while it is being read.
  if (kind == buffer::Attachment::Kind::visitor && !is_in_charge && !has_ended)
    attachment.feed().load_all();
  for (auto& [key, lane] : attachment.feed().lanes()) {
    while (const std::optional<buffer::Parcel> parcel = lane.take()) {
      if (has_new_type_with_addresses()) output.expect_slow_work();
      output.write(decoding, parcel->piece);
      lane.put(*parcel);
    }
    lane.announce_drained();
  }
}

const std::filesystem::path& Recorder::await_births(ring::Bytes rules) {
  rules_.assign(rules.begin(), rules.end());
  wake_link_ = &controls_.emplace_back(mode_, rules).shared().link;
  return controls_.back().path();
}

// logind and tmpfiles remove the buffer folder, and programs find the recorder only through it.
void Recorder::replace_removed_control() {
  const std::filesystem::path& path = controls_.back().path();
  if (access(path.c_str(), F_OK) == 0) return;
  problems_.add(fmt::format(
      "the buffer folder {} was removed or emptied during the recording, so programs that started "
      "just then are missing",
      path.parent_path().string()));
  try {
    controls_.emplace_back(mode_, rules_, path);
  } catch (const Error& error) {
    problems_.add(fmt::format("all later programs are missing too: {}", error.what()));
  }
}

bool Recorder::attach(const buffer::Buffers& buffers) {
  if (buffers_.empty() && !is_epoch_fixed_)
    epoch_offset_ = buffers.front()->identity().epoch_offset + clock_lead(*buffers.front());
  if (!processes_.insert(buffers.front()->identity().process).second) return false;
  attach_new_buffers(visited_.emplace_back(buffers));
  return true;
}

void Recorder::attach_new_buffers(Visited& visited) {
  visited.is_running = visited.process.is_running();
  const buffer::Buffers buffers = visited.process.buffers();
  while (visited.attached < buffers.size()) {
    Drained& drained =
        buffers_.emplace_back(buffers[visited.attached++], buffer::Attachment::Kind::visitor,
                              epoch_offset_, translates_ids_);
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
  const buffer::ControlFile& control = controls_.back();
  births_seen_ = control.shared().births.load();
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path& path : buffer::buffer_files(control.path().parent_path())) {
    try {
      errno = 0;
      if (!files_seen_.contains(path)) {
        const std::shared_ptr<buffer::Buffer> buffer =
            buffer::open_found(path, buffer::Access::write);
        if (!buffer) continue;
        if (control.is_parent_of(*buffer)) {
          buffers_.emplace_back(buffer, buffer::Attachment::Kind::parent, epoch_offset_,
                                translates_ids_);
          pids_.insert(static_cast<int>(buffer->identity().pid));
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

void Recorder::retire(Drained& drained, TraceOutput& output) {
  buffer::Buffer& buffer = drained.attachment.buffer();
  for (const std::string& sentence : buffer.damage().sentences()) problems_.add(sentence);
  if (std::exchange(drained.is_done, true)) return;
  blocked_ += drained.attachment.blocked();
  const int outer_pid = drained.ids ? drained.ids->pid() : 0;
  if (buffer.profile_area().cell_count() != 0) {
    if (!drained.last_waits || !buffer.is_alive()) drained.last_waits.emplace(buffer);
    drained.last_waits->drop_ended();
    output.write(drained.decoding, *drained.last_waits);
  }
  stream::Fate fate = buffer::fate_of(buffer);
  fate.alive_until = Time(drained.seen_alive + epoch_offset_);
  output.note_fate(outer_pid != 0 ? static_cast<std::uint32_t>(outer_pid) : buffer.identity().pid,
                   std::move(fate));
}

void Recorder::drain_all(TraceOutput& output, bool thoroughly) {
  if (!controls_.empty()) {
    if (thoroughly) replace_removed_control();
    if (thoroughly || controls_.back().shared().births.load() != births_seen_) find_newborns();
  }
  for (Visited& visited : visited_) {
    try {
      if (thoroughly && visited.is_running) attach_new_buffers(visited);
    } catch (const Error& error) {
      problems_.add(error.what());
    }
  }
  for (Drained& drained : buffers_) {
    if (drained.is_done) continue;
    const buffer::Buffer& buffer = drained.attachment.buffer();
    const ring::Nanos now = ring::read_clock();
    const bool has_ended = (thoroughly || buffer.exit_status()) && !buffer.is_alive();
    if (thoroughly && !has_ended && !buffer.exit_status()) drained.seen_alive = now;
    if (thoroughly || has_ended || drained.attachment.is_pressing())
      drained.drain(output, has_ended);
    if (has_ended) {
      retire(drained, output);
    } else if (drained.kind == buffer::Attachment::Kind::visitor &&
               !std::exchange(drained.is_in_charge, true)) {
      drained.attachment.take_charge(mode_);
    }
  }
  output.drain_sources();
}

// A buffer stays until its records are on disk.
void Recorder::flush(TraceOutput& output) {
  std::vector<std::filesystem::path> spent;
  buffers_.remove_if([&](const Drained& drained) {
    if (!drained.is_done || drained.kind != buffer::Attachment::Kind::parent) return false;
    const buffer::Buffer& buffer = drained.attachment.buffer();
    const bool is_still_needed = buffer.is_alive() && !buffer.exit_status();
    if (!is_still_needed && buffer.identity().keep != ring::Keep::always)
      spent.push_back(buffer.path());
    return true;
  });
  output.flush(std::move(spent), now());
  last_flush_ = ring::read_clock();
}

void Recorder::step(TraceOutput& output, ring::Nanos most) {
  std::vector<buffer::Doorbell> doorbells{{wake_link_.load(), wake_link_.load()->doorbell.load()}};
  for (const buffer::ControlFile& control : controls_) {
    ring::Link& link = control.shared().link;
    if (&link != doorbells.front().link) doorbells.push_back({&link, link.doorbell.load()});
  }
  for (const Drained& drained : buffers_) {
    ring::Link& link = drained.attachment.link();
    if (drained.kind == buffer::Attachment::Kind::visitor && &link != doorbells.front().link) {
      doorbells.push_back({&link, link.doorbell.load()});
    }
  }
  const ring::Nanos now = ring::read_clock();
  const bool thoroughly = now - last_thorough_ >= kLongestSleep;
  if (thoroughly) last_thorough_ = now;
  drain_all(output, thoroughly);
  if (now - last_flush_ >= kFlushPeriod) flush(output);
  const ring::Nanos left = std::min(most, last_thorough_ + kLongestSleep - ring::read_clock());
  if (left > ring::Nanos(0) && !was_woken_.exchange(false)) buffer::sleep_on(doorbells, left);
}

void Recorder::wake() {
  was_woken_.store(true);
  ring::ring_doorbell(*wake_link_.load());
}

void Recorder::finish(TraceOutput& output) {
  for (Drained& drained : buffers_) drained.last_waits.emplace(drained.attachment.buffer());
  drain_all(output, true);
  for (Drained& drained : buffers_) retire(drained, output);
  flush(output);
  // The output may have seconds of work left.
  let_go();
  for (const buffer::ControlFile& control : controls_) {
    const std::uint32_t failures = control.shared().failures.load();
    if (failures == 0) continue;
    problems_.add(
        fmt::format("the records of {} are lost, for lack of a buffer in {}: {}",
                    base::count_text(failures, "process"), control.path().parent_path().string(),
                    base::error_text(static_cast<int>(control.shared().last_error.load()))));
  }
  output.finish({processes_.size(), blocked_, problems_});
}

void Recorder::let_go() {
  for (buffer::ControlFile& control : controls_) control.let_go();
  buffers_.clear();
}

bool Recorder::has_live_process() const {
  return !std::ranges::all_of(buffers_, &Drained::is_done) ||
         std::ranges::any_of(visited_, &Visited::is_running);
}

}  // namespace lookback::recorder
