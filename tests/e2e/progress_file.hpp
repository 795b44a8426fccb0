#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>

#include "e2e/fixture.hpp"
#include "e2e/programs/tick.hpp"

namespace lookback::testing {

// How many calls of each writer of the scenario `endless` have returned.
class ProgressFile {
 public:
  static constexpr std::uint64_t kWriters = 3;

  explicit ProgressFile(const std::filesystem::path& path) {
    write_file(path, std::string(kSize, '\0'));
    const base::Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    writers_ = static_cast<tick::Progress*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  }
  ProgressFile(const ProgressFile&) = delete;
  ProgressFile& operator=(const ProgressFile&) = delete;
  ~ProgressFile() { munmap(writers_, kSize); }

  [[nodiscard]] std::uint64_t returned(std::uint64_t writer) const {
    return std::atomic_ref(writers_[writer].returned).load();
  }

  [[nodiscard]] std::uint64_t total() const {
    std::uint64_t sum = 0;
    for (std::uint64_t writer = 0; writer < kWriters; ++writer) sum += returned(writer);
    return sum;
  }

 private:
  static constexpr std::size_t kSize = kWriters * sizeof(tick::Progress);

  tick::Progress* writers_;
};

}  // namespace lookback::testing
