// The names and locks of the files in a buffer folder.
//
//   PID-PROCESS-NONCE.buf   a buffer; see Identity
//   record-NONCE.ctl        the control file of a running `record`
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string_view>

#include "ring/layout.hpp"

namespace lookback::ring {

inline constexpr std::string_view kDefaultFolderPrefix = "/dev/shm/lookback-";  // then the user id
inline constexpr std::string_view kNoFolder = "none";
inline constexpr std::string_view kBufferSuffix = ".buf";
inline constexpr std::string_view kControlSuffix = ".ctl";
inline constexpr const char* kControlVariable = "LOOKBACK_CONTROL";

inline struct flock byte_lock(Lock which) noexcept {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(which);
  lock.l_len = 1;
  return lock;
}

// The lock lasts as long as any descriptor or mapping of this open file.
inline bool try_lock(int fd, Lock which) noexcept {
  struct flock lock = byte_lock(which);
  return syscall(SYS_fcntl, fd, F_OFD_SETLK, &lock) == 0;
}

// Whether another open file holds the lock. Asking does not take the lock.
inline bool is_locked(int fd, Lock which) noexcept {
  struct flock lock = byte_lock(which);
  return syscall(SYS_fcntl, fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Whether a buffer outlives a process that called exit().
constexpr bool is_kept(Keep keep, unsigned status) noexcept {
  return keep == Keep::always || (keep == Keep::failure && status != 0);
}

inline constexpr std::uint32_t kExited = 256;  // in Header::exited

}  // namespace lookback::ring
