#include "model/system_calls.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "filter/text.hpp"

namespace lookback::model {
namespace {

struct Row {
  std::string_view names;
  std::string_view arguments;  // each is "key:letter" of Argument::Is, or "-" to leave it out
  WaitKind wait = WaitKind::descriptor;
};

constexpr WaitKind kFile = WaitKind::file;
constexpr WaitKind kSocket = WaitKind::socket;

constexpr Row kRows[] = {
    {"read write getdents getdents64", "fd:d - count:n"},
    {"pread64 pwrite64", "fd:d - count:n offset:n"},
    {"readv writev", "fd:d - buffers:i"},
    {"preadv pwritev preadv2 pwritev2", "fd:d - buffers:i offset:n"},
    {"close dup fstat fstatfs fchdir fchmod fchown fgetxattr fsetxattr flistxattr", "fd:d"},
    {"dup2 dup3", "fd:d new_fd:i"},
    {"close_range", "first:i last:i flags:x"},
    {"fsync fdatasync syncfs", "fd:d", kFile},
    {"sync_file_range fadvise64 readahead", "fd:d offset:n count:n", kFile},
    {"fallocate", "fd:d mode:x offset:n count:n", kFile},
    {"ftruncate", "fd:d length:n", kFile},
    {"lseek", "fd:d offset:n whence:i"},
    {"ioctl", "fd:d request:x"},
    {"fcntl", "fd:d command:i", WaitKind::file_lock},
    {"flock", "fd:d operation:x", WaitKind::file_lock},
    {"sendfile", "fd:d from_fd:i - count:n"},
    {"splice copy_file_range", "fd:d - to_fd:i - count:n"},
    {"open", "path:p flags:x", kFile},
    {"openat", "dirfd:f path:p flags:x", kFile},
    {"creat stat lstat statfs readlink unlink rmdir mkdir mknod chdir chroot chmod chown lchown "
     "utime utimes execve getxattr lgetxattr setxattr lsetxattr listxattr llistxattr umount2",
     "path:p", kFile},
    {"access", "path:p mode:x", kFile},
    {"truncate", "path:p length:n", kFile},
    {"openat2 newfstatat statx readlinkat unlinkat mkdirat mknodat fchmodat fchmodat2 fchownat "
     "utimensat execveat name_to_handle_at",
     "dirfd:f path:p", kFile},
    {"faccessat faccessat2", "dirfd:f path:p mode:x", kFile},
    {"rename link symlink mount", "path:p new_path:p", kFile},
    {"renameat renameat2 linkat", "dirfd:f path:p new_dirfd:f new_path:p", kFile},
    {"symlinkat", "path:p new_dirfd:f new_path:p", kFile},
    {"inotify_add_watch", "fd:d path:p mask:x", kFile},
    {"sync", "", kFile},
    {"socket socketpair", "domain:i type:x protocol:i", kSocket},
    {"connect bind", "fd:d address:s", kSocket},
    {"accept accept4 listen shutdown getsockname getpeername", "fd:d", kSocket},
    {"getsockopt setsockopt", "fd:d level:i option:i", kSocket},
    {"sendto recvfrom", "fd:d - count:n flags:x", kSocket},
    {"sendmsg recvmsg", "fd:d - flags:x", kSocket},
    {"sendmmsg recvmmsg", "fd:d - messages:i flags:x", kSocket},
    {"poll", "- descriptors:i timeout_ms:i", WaitKind::poll},
    {"ppoll", "- descriptors:i", WaitKind::poll},
    {"select pselect6", "limit:i", WaitKind::poll},
    {"epoll_wait epoll_pwait", "fd:i - - timeout_ms:i", WaitKind::poll},
    {"epoll_pwait2", "fd:i", WaitKind::poll},
    {"epoll_ctl", "epoll_fd:i operation:i fd:d"},
    {"io_uring_enter", "fd:i to_submit:i min_complete:i", WaitKind::poll},
    {"io_getevents io_pgetevents", "- min_complete:n", WaitKind::poll},
    {"nanosleep clock_nanosleep sched_yield", "", WaitKind::sleep},
    {"futex", "lock:a operation:x value:i", WaitKind::futex},
    {"semop semtimedop", "set:i", WaitKind::queue},
    {"msgrcv msgsnd mq_timedreceive mq_timedsend", "queue:i", WaitKind::queue},
    {"wait4", "pid:i - options:x", WaitKind::child},
    {"waitid", "- pid:i - options:x", WaitKind::child},
    {"clone", "flags:x", WaitKind::child},
    {"clone3 fork vfork", "", WaitKind::child},
    {"pause rt_sigsuspend rt_sigtimedwait", "", WaitKind::signal},
    {"kill tkill", "pid:i signal:i"},
    {"tgkill", "pid:i tid:i signal:i"},
    {"rt_sigaction", "signal:i"},
    {"rt_sigprocmask", "how:i"},
    {"mmap", "address:a length:n protection:x flags:x fd:d offset:n", kFile},
    {"mprotect msync", "address:a length:n flags:x", kFile},
    {"munmap mlock munlock", "address:a length:n", kFile},
    {"madvise", "address:a length:n advice:i", kFile},
    {"mremap", "address:a length:n new_length:n", kFile},
    {"brk", "address:a", kFile},
    {"exit exit_group", "status:i"},
    {"getpid gettid getppid getuid geteuid getgid getegid setsid rt_sigreturn restart_syscall pipe "
     "pipe2 uname sysinfo getrusage getcwd gettimeofday clock_gettime",
     ""},
};

constexpr Row kOtherRow{"", "arg0:a arg1:a arg2:a arg3:a arg4:a arg5:a"};
constexpr std::string_view kSending =
    "write writev sendto sendmsg sendmmsg sendfile splice connect shutdown close";

SystemCall make_call(std::string_view name) {
  const auto* row = std::ranges::find_if(
      kRows, [name](const Row& each) { return filter::is_one_of(name, each.names); });
  if (row == std::end(kRows)) row = &kOtherRow;
  SystemCall call{.name = std::string(name), .wait = row->wait};
  call.sends = filter::is_one_of(name, kSending);
  std::string_view rest = row->arguments;
  for (std::size_t place = 0; !rest.empty(); ++place, filter::take(rest, ' ')) {
    const std::string_view word = filter::take_while(rest, [](char c) { return c != ' '; });
    if (word == "-") continue;
    call.arguments.push_back({std::string(word.substr(0, word.size() - 2)),
                              SystemCall::Argument::Is{word.back()}, place});
  }
  call.begin = {.name = std::string(kSystemCallPrefix).append(name),
                .kind = Kind::begin,
                .pairing = Pairing::thread};
  call.end = call.begin;
  call.end.kind = Kind::end;
  return call;
}

}  // namespace

const SystemCall::Argument* SystemCall::first(Argument::Is is) const {
  const auto found = std::ranges::find(arguments, is, &Argument::is);
  return found != arguments.end() ? &*found : nullptr;
}

const SystemCall& system_call_named(std::string_view name) {
  static std::mutex mutex;
  // Never destroyed, like the types that are made from it.
  static auto* const calls = new std::map<std::string, SystemCall, std::less<>>;
  const std::scoped_lock lock(mutex);
  const auto known = calls->find(name);
  return (known != calls->end() ? known : calls->emplace(name, make_call(name)).first)->second;
}

void add_number(Draft& draft, const SystemCall::Argument& argument, std::uint64_t value) {
  using Is = SystemCall::Argument::Is;
  const char* const key = argument.key.c_str();
  if (argument.is == Is::size) return draft.add(key, static_cast<std::int64_t>(value));
  if (argument.is == Is::flags) return draft.add_flags(key, static_cast<std::uint32_t>(value));
  if (argument.is == Is::address) return draft.add_address(key, value);
  const auto number = static_cast<std::int32_t>(value);
  if (argument.is != Is::folder || number != AT_FDCWD) draft.add(key, number);
}

void add_result(Draft& draft, std::int64_t result) {
  draft.add("result", result);
  const int error = error_in(result);
  if (error == 0) return;
  // A program never sees these. A signal has come, and the call may be made again.
  constexpr int kFirstRestart = 512;
  constexpr int kLastRestart = 516;
  const char* const name = strerrorname_np(error);
  draft.add_text("error", error >= kFirstRestart && error <= kLastRestart ? "interrupted"
                          : name != nullptr                               ? name
                                                                          : "unknown");
}

}  // namespace lookback::model
