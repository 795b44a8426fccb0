#include "runtime/warning.hpp"

#include <atomic>
#include <cstdint>

#include "runtime/system.hpp"

namespace lookback::runtime {
namespace {

constexpr std::uint64_t kClosed = 1;

// 0 until the library's constructor has run.
std::atomic<std::uint64_t> stderr_at_load;

std::uint64_t fingerprint_of_stderr() noexcept {
  struct stat status {};
  if (fstat(STDERR_FILENO, &status) != 0) return kClosed;
  return (status.st_dev << 40 ^ status.st_ino) << 2 | 2;
}

}  // namespace

void remember_stderr() noexcept { stderr_at_load.store(fingerprint_of_stderr()); }

void write_to_stderr(std::string_view text) noexcept {
  if (syscall(SYS_write, STDERR_FILENO, text.data(), text.size()) >= 0) return;
  if (errno != EPIPE && errno != EFBIG) return;
  const std::uint64_t caused = 1ULL << ((errno == EPIPE ? SIGPIPE : SIGXFSZ) - 1);
  const timespec now{};
  syscall(SYS_rt_sigtimedwait, &caused, nullptr, &now, sizeof caused);
}

void warn(std::string_view where, std::string_view item, std::string_view cause) noexcept {
  const std::uint64_t at_load = stderr_at_load.load();
  if (at_load != 0 && at_load != fingerprint_of_stderr()) return;
  Text<512> line;
  line.add("lookback: ").add(where).add(": '").add_escaped(item);
  line.cut_to(256);
  write_to_stderr(line.add("' ").add(cause).add('\n').view());
}

}  // namespace lookback::runtime
