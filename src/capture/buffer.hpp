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

#include "capture/fault_guard.hpp"
#include "os/descriptor.hpp"
#include "ring/buffer.hpp"
#include "ring/catalog.hpp"

namespace lookback::capture {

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
  Buffer(os::Descriptor file, std::filesystem::path path, Access access);
  // From an image in memory, of which the first `size` bytes are known.
  Buffer(os::Mapping image, std::uint64_t size, std::filesystem::path path);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] ring::Header& header() const { return *header_; }
  [[nodiscard]] ring::Catalog catalog() const { return ring::Catalog(*header_); }
  [[nodiscard]] const ring::Identity& identity() const { return identity_; }
  [[nodiscard]] std::string process_name() const;
  [[nodiscard]] bool is_copy() const { return is_copy_; }

  // The pid, as this process numbers them, in whose mappings it was found.
  [[nodiscard]] std::optional<std::uint32_t> found_in_pid() const { return found_in_pid_; }
  void set_found_in_pid(std::uint32_t pid) { found_in_pid_ = pid; }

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

  // Makes the rings see the link in a mapped ring::Control, as the process's own do.
  void follow_parent(os::Mapping control);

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

  os::Descriptor file_;
  std::filesystem::path path_;
  Access access_ = Access::read;
  std::uint64_t image_size_ = 0;
  std::atomic<bool> faulted_{false};
  std::mutex mappings_mutex_;
  std::list<GuardedMapping> mappings_;  // each longer than the one before
  std::optional<GuardedMapping> parent_;
  ring::Header* header_ = nullptr;
  ring::Identity identity_{};
  bool is_copy_ = false;
  std::optional<std::uint32_t> found_in_pid_;
  std::vector<std::unique_ptr<ring::Ring>> rings_;
  std::vector<std::string> channel_names_;
  Damage damage_;
};

void unlock(const Buffer& buffer, ring::Lock which);

using Buffers = std::vector<std::shared_ptr<Buffer>>;

}  // namespace lookback::capture
