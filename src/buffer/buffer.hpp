// A buffer as a reader opens it: a live one, a dead one, a saved copy or one out of a core.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "buffer/fault_guard.hpp"
#include "buffer/wall_clock.hpp"
#include "ring/buffer.hpp"
#include "ring/catalog.hpp"
#include "ring/outliers.hpp"

namespace lookback::buffer {

enum class Access : std::uint8_t { read, write };

// Sentences about damage. A wreck could yield millions, so only the first few are kept.
class Damage {
 public:
  void add(std::string sentence);
  [[nodiscard]] const std::vector<std::string>& sentences() const { return sentences_; }

 private:
  std::vector<std::string> sentences_;
};

class Buffer {
 public:
  // Throws Error unless the file is a buffer of a known format. `path` is where it has its name.
  Buffer(base::Descriptor file, std::filesystem::path path, Access access);
  // From an image in memory, of which the first `size` bytes are known.
  Buffer(base::Mapping image, std::uint64_t size, std::filesystem::path path);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] ring::Header& header() const { return *header_; }
  [[nodiscard]] ring::Catalog catalog() const { return ring::Catalog(*header_); }
  // Its `epoch_offset` is that of dating(), and so the latest that is known.
  [[nodiscard]] const ring::Identity& identity() const { return identity_; }
  [[nodiscard]] std::string process_name() const;
  [[nodiscard]] bool is_copy() const { return is_copy_; }

  // The pid, as this process numbers them, in whose mappings it was found.
  [[nodiscard]] std::optional<std::uint32_t> found_in_pid() const { return found_in_pid_; }
  void set_found_in_pid(std::uint32_t pid);
  // Its process's pid as this process numbers them, if it is running and that is known.
  [[nodiscard]] std::optional<std::uint32_t> running_pid() const;

  [[nodiscard]] const Dating& dating() const { return dating_; }
  // `later` is a buffer that the same process made afterwards.
  void date_like(const Buffer& later);

  // Whether its process can still write to it.
  [[nodiscard]] bool is_alive() const;
  [[nodiscard]] std::optional<unsigned> exit_status() const;

  [[nodiscard]] std::uint32_t channel_count() const {
    return static_cast<std::uint32_t>(rings_.size());
  }
  // Null if the channel is damaged.
  [[nodiscard]] ring::Ring* ring(std::uint32_t channel) const { return rings_[channel].get(); }
  [[nodiscard]] const std::string& channel_name(std::uint32_t channel) const {
    return channel_names_[channel];
  }
  // Every sound channel if `name` is empty. Throws UsageError for an unknown one.
  [[nodiscard]] std::vector<std::uint32_t> channels_named(std::string_view name) const;

  // It has no cells and no slots unless the process has the profile library.
  [[nodiscard]] ring::ProfileArea& profile_area() const { return *profile_area_; }

  // Makes the rings see the link in a mapped ring::Control, as the process's own do.
  void follow_parent(base::Mapping control);

  // Whether what was just read up to `end` came from the file, and not from past a cut.
  [[nodiscard]] bool is_intact(const std::byte* end);

  // Adds to damage(), with the file's name in front.
  void report(std::string_view what);
  [[nodiscard]] const Damage& damage();

 private:
  static std::byte* map(void* self, std::uint64_t size);
  void validate();
  [[nodiscard]] ring::Mapper mapper();
  void check_copy();
  [[nodiscard]] std::uint64_t file_size() const;

  base::Descriptor file_;
  std::filesystem::path path_;
  Access access_ = Access::read;
  std::uint64_t image_size_ = 0;
  std::atomic<bool> faulted_{false};
  std::mutex mappings_mutex_;
  std::list<GuardedMapping> mappings_;  // each longer than the one before
  std::optional<GuardedMapping> parent_;
  ring::Header* header_ = nullptr;
  ring::Identity identity_{};
  Dating dating_;
  bool is_copy_ = false;
  std::optional<std::uint32_t> found_in_pid_;
  std::vector<std::unique_ptr<ring::Ring>> rings_;
  std::vector<std::string> channel_names_;
  std::unique_ptr<ring::ProfileArea> profile_area_ = std::make_unique<ring::ProfileArea>();
  Damage damage_;
};

void unlock(const Buffer& buffer, ring::Lock which);

using Buffers = std::vector<std::shared_ptr<Buffer>>;

}  // namespace lookback::buffer
