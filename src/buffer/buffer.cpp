#include "buffer/buffer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "ring/copy.hpp"
#include "ring/files.hpp"
#include "ring/geometry.hpp"
#include "settings/channel_list.hpp"

namespace lookback::buffer {

void Damage::add(std::string sentence) {
  constexpr std::size_t kMost = 20;
  if (sentences_.size() > kMost || std::ranges::count(sentences_, sentence) != 0) return;
  sentences_.push_back(sentences_.size() == kMost ? "more is damaged" : std::move(sentence));
}

Buffer::Buffer(base::Descriptor file, std::filesystem::path path, Access access)
    : file_(std::move(file)), path_(std::move(path)), access_(access) {
  struct {
    std::uint64_t magic;
    std::uint32_t version;
  } start{};
  if (pread(file_.get(), &start, sizeof start, 0) < 0) base::fail("can't read " + path_.string());
  if (start.magic != ring::kMagic) throw Error(path_.string() + " is not a Lookback buffer");
  if (ring::is_known_version(start.version) && file_size() < sizeof(ring::Header)) {
    throw Error(fmt::format("the buffer {} is cut short inside its header", path_.string()));
  }
  // A file that was cut is mapped as long as it should be, so that the rest of it can be read.
  std::uint64_t whole = 0;
  if (pread(file_.get(), &whole, sizeof whole, offsetof(ring::Header, size)) < 0) whole = 0;
  const std::uint64_t size = std::max(file_size(), ring::kChannelsOffset);
  if ((whole <= size || whole > 16 * ring::kMaxSize || map(this, whole) == nullptr) &&
      map(this, size) == nullptr) {
    base::fail("can't map " + path_.string());
  }
  if (whole > file_size()) faulted_ = true;
  validate();
}

Buffer::Buffer(base::Mapping image, std::uint64_t size, std::filesystem::path path)
    : path_(std::move(path)), image_size_(size) {
  faulted_ = size < image.size();
  mappings_.emplace_back(std::move(image), faulted_);
  validate();
}

void Buffer::validate() {
  header_ = reinterpret_cast<ring::Header*>(mappings_.back().mapping().data());
  if (const std::uint32_t version = header_->version; !ring::is_known_version(version)) {
    throw Error(
        fmt::format("the buffer {} has format version {}, and this Lookback reads up to "
                    "version {}: {}",
                    path_.string(), version, ring::kVersion,
                    version > ring::kVersion ? "use a newer one" : "it is damaged"));
  }
  identity_ = header_->identity;
  is_copy_ = header_->is_copy != 0;
  dating_ = Dating::of(*header_);
  if (const auto pid = running_pid()) dating_.catch_up_with(*pid);
  identity_.epoch_offset = dating_.epoch_offset;
  if (identity_.channel_count == 0 || identity_.channel_count > ring::kMaxChannels) {
    report("its number of channels is damaged");
    identity_.channel_count = 1;
  }
  for (std::uint32_t index = 0; index < identity_.channel_count; ++index) {
    channel_names_.emplace_back(index == 0 ? settings::kDefaultChannel
                                           : ring::text_in(header_->channels[index].name));
    auto ring = std::make_unique<ring::Ring>();
    if (!ring->attach(*header_, index, mapper(), nullptr)) {
      report(fmt::format("the layout of channel '{}' is damaged", channel_names_.back()));
      ring.reset();
    }
    rings_.push_back(std::move(ring));
  }
  profile_area_->attach(header_->profile, mapper());
  if (is_copy_ || header_->checksum != 0) check_copy();
}

void Buffer::set_found_in_pid(std::uint32_t pid) {
  found_in_pid_ = pid;
  dating_.catch_up_with(pid);
  identity_.epoch_offset = dating_.epoch_offset;
}

std::optional<std::uint32_t> Buffer::running_pid() const {
  if (!is_alive()) return std::nullopt;
  if (found_in_pid_) return found_in_pid_;
  struct stat ours {};
  const bool is_ours =
      stat("/proc/self/ns/pid", &ours) == 0 && ours.st_ino == identity_.pid_namespace;
  return is_ours ? std::optional(identity_.pid) : std::nullopt;
}

void Buffer::date_like(const Buffer& later) {
  dating_.catch_up_with(later.dating_, later.identity_.created);
  identity_.epoch_offset = dating_.epoch_offset;
}

ring::Mapper Buffer::mapper() {
  const auto map_if_there = [](void* self, std::uint64_t offset, std::uint64_t size) {
    const auto& buffer = *static_cast<Buffer*>(self);
    const std::uint64_t end = offset + size;
    std::byte* const start =
        end <= buffer.mappings_.front().mapping().size() || end <= buffer.file_size()
            ? map(self, end)
            : nullptr;
    return start != nullptr ? start + offset : nullptr;
  };
  return {map_if_there, this};
}

void Buffer::follow_parent(base::Mapping control) {
  if (parent_) return;
  ring::Link& link = reinterpret_cast<ring::Control*>(control.data())->link;
  parent_.emplace(std::move(control), faulted_);
  for (std::uint32_t index = 0; index < channel_count(); ++index) {
    if (rings_[index] && !rings_[index]->attach(*header_, index, mapper(), &link))
      throw Error(path_.string() + " is damaged");
  }
}

void Buffer::check_copy() {
  const auto header = std::make_unique<ring::Header>();
  std::memcpy(static_cast<void*>(header.get()), header_, sizeof *header);
  const std::uint32_t expected = std::exchange(header->checksum, 0);
  std::uint32_t sum = ring::checksum_part(*header, 0);
  for (const auto& ring : rings_) {
    if (!ring) return;
    for (std::uint32_t lane = 0; lane < ring->lane_count(); ++lane)
      sum += ring::checksum_part(ring->lane(lane), lane);
    for (std::uint32_t index = 0; index < ring->count(); ++index) {
      const ring::Descriptor& descriptor = *ring->at(index).descriptor;
      if (descriptor.state.load().holds_records()) sum += ring::checksum_part(descriptor, index);
    }
  }
  if (sum != expected)
    report("its header or its books fail their checksum, so times and losses may be wrong");
}

std::byte* Buffer::map(void* self, std::uint64_t size) {
  auto& buffer = *static_cast<Buffer*>(self);
  const std::lock_guard lock(buffer.mappings_mutex_);
  if (buffer.mappings_.empty() || buffer.mappings_.back().mapping().size() < size) {
    if (!buffer.file_) return nullptr;
    base::Mapping mapping(std::max(size, buffer.file_size()),
                          buffer.access_ == Access::write ? PROT_READ | PROT_WRITE : PROT_READ,
                          MAP_SHARED, buffer.fd());
    if (!mapping) return nullptr;
    buffer.mappings_.emplace_back(std::move(mapping), buffer.faulted_);
  }
  return buffer.mappings_.back().mapping().data();
}

std::uint64_t Buffer::file_size() const {
  struct stat status {};
  return file_ && fstat(file_.get(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size)
                                                   : image_size_;
}

std::string Buffer::process_name() const { return std::string(ring::text_in(identity_.name)); }

bool Buffer::is_alive() const { return file_ && ring::is_locked(fd(), ring::Lock::alive); }

std::optional<unsigned> Buffer::exit_status() const {
  const std::uint32_t exited = header_->exited.load();
  return exited != 0 ? std::optional(exited % ring::kExited) : std::nullopt;
}

std::vector<std::uint32_t> Buffer::channels_named(std::string_view name) const {
  std::vector<std::uint32_t> found;
  for (std::uint32_t index = 0; index < channel_count(); ++index) {
    if (rings_[index] && (name.empty() || name == channel_names_[index])) found.push_back(index);
  }
  if (found.empty()) {
    if (std::count(rings_.begin(), rings_.end(), nullptr) != 0)
      throw Error(damage_.sentences().front());
    throw UsageError(fmt::format("process {} has no channel '{}': it has {}", identity_.pid, name,
                                 fmt::join(channel_names_, ", ")));
  }
  return found;
}

// A cut zeros the rest of its page without a fault, so this asks the file and not only the flag.
bool Buffer::is_intact(const std::byte* end) {
  const std::lock_guard lock(mappings_mutex_);
  for (const GuardedMapping& guarded : mappings_) {
    const base::Mapping& mapping = guarded.mapping();
    if (end > mapping.data() && end <= mapping.data() + mapping.size()) {
      if (static_cast<std::uint64_t>(end - mapping.data()) <= file_size()) return true;
    }
  }
  faulted_ = true;
  return false;
}

void Buffer::report(std::string_view what) {
  damage_.add(fmt::format("{}: {}", path_.string(), what));
}

void unlock(const Buffer& buffer, ring::Lock which) {
  struct flock lock = ring::byte_lock(which);
  lock.l_type = F_UNLCK;
  fcntl(buffer.fd(), F_OFD_SETLK, &lock);
}

const Damage& Buffer::damage() {
  if (faulted_.exchange(false)) report("the file is cut short");
  return damage_;
}

}  // namespace lookback::buffer
