// Sends a large, growing file to the disk, and drops from the kernel's cache what has arrived.
//
// A long recording would otherwise push the program's own files out of that cache, and reusing a
// page is quicker than finding a fresh one. Nothing waits for the disk: if it is slow, the cache
// fills as it would have.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <cstdint>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/worker.hpp"

namespace lookback::ctf {

class WriteBehind {
 public:
  // It takes a third more work, which a shorter recording is better without.
  static constexpr std::uint64_t kLeastSize = 512 << 20;

  explicit WriteBehind(std::filesystem::path path) : path_(std::move(path)) {
    worker_.start_thread();
  }

  void note_size(std::uint64_t size) {
    if (size - sent_ < kStep || is_busy_.exchange(true)) return;
    worker_.post([this, from = static_cast<off_t>(sent_)] {
      const base::Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
      ::sync_file_range(file.get(), from, kStep, SYNC_FILE_RANGE_WRITE);
      ::posix_fadvise(file.get(), 0, from, POSIX_FADV_DONTNEED);
      is_busy_ = false;
    });
    sent_ += kStep;
  }

 private:
  static constexpr std::uint64_t kStep = 8 << 20;

  std::filesystem::path path_;
  std::uint64_t sent_ = kLeastSize;
  std::atomic<bool> is_busy_{false};
  base::Worker worker_;  // last, so that its task ends first
};

}  // namespace lookback::ctf
