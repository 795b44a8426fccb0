#include "buffer/followed_process.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include <lookback/record.hpp>

#include "buffer/finder.hpp"

namespace lookback::buffer {
namespace {

std::uint32_t local_pid_of(const Buffer& buffer) {
  struct stat ours {};
  const bool shares_our_pids =
      stat("/proc/self/ns/pid", &ours) == 0 && ours.st_ino == buffer.identity().pid_namespace;
  return buffer.found_in_pid().value_or(shares_our_pids ? buffer.identity().pid : 0);
}

}  // namespace

FollowedProcess::FollowedProcess(Buffers buffers, Access access)
    : buffers_(std::move(buffers)), access_(access) {
  for (const auto& buffer : buffers_) {
    base::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, local_pid_of(*buffer), 0)));
    // A buffer that is still alive proves that the pid had not been reused.
    if (buffer->is_alive()) process_ = std::move(process);
  }
}

bool FollowedProcess::is_running() const {
  pollfd end{process_.get(), POLLIN, 0};
  return process_ && !process_is_lost_ && poll(&end, 1, 0) != 1;
}

Buffers FollowedProcess::buffers() {
  constexpr ring::Nanos kSearchPeriod = std::chrono::milliseconds(100);
  const std::lock_guard lock(mutex_);
  if (process_ && (ring::read_clock() - searched_at_ > kSearchPeriod ||
                   std::ranges::none_of(buffers_, &Buffer::is_alive))) {
    search();
  }
  return buffers_;
}

void FollowedProcess::search() {
  searched_at_ = ring::read_clock();
  try {
    for (const std::filesystem::path& path : files_of_same_process(*buffers_.back())) {
      if (std::ranges::any_of(buffers_, [&](const auto& known) {
            return known->path().filename() == path.filename();
          })) {
        continue;
      }
      if (auto buffer = open_found(path, access_)) buffers_.push_back(std::move(buffer));
    }
  } catch (const Error&) {
    // The new program is another user's, or has a newer format. What is known stays readable.
    process_is_lost_ = true;
  }
}

}  // namespace lookback::buffer
