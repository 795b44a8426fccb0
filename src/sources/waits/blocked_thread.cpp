#include "sources/waits/blocked_thread.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>

#include <array>
#include <bit>
#include <sstream>

#include "base/socket_address.hpp"
#include "sources/perf/system.hpp"
#include "sources/syscalls/numbers.hpp"

namespace lookback::sources {
namespace {

constexpr std::size_t kStackCopy = std::size_t{64} << 10;

std::string task_file(std::uint32_t pid, std::uint32_t tid, std::string_view name) {
  return fmt::format("/proc/{}/task/{}/{}", pid, tid, name);
}

std::vector<std::byte> copy_memory(std::uint32_t pid, std::uint64_t address, std::size_t most) {
  std::vector<std::byte> bytes(most);
  const iovec here{bytes.data(), bytes.size()};
  const iovec there{reinterpret_cast<void*>(address), bytes.size()};
  const ssize_t size = ::process_vm_readv(static_cast<pid_t>(pid), &here, 1, &there, 1, 0);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return bytes;
}

// While the thread is in the call, what its arguments point to is still there.
void copy_texts(std::uint32_t pid, CallInProgress& call) {
  using Is = model::SystemCall::Argument::Is;
  for (const auto& [key, is, place] : call.call->arguments) {
    const std::uint64_t address = call.arguments.at(place);
    if (is == Is::path) {
      const std::string path(base::text_of(copy_memory(pid, address, PATH_MAX)));
      call.texts.emplace_back(place, path.substr(0, path.find('\0')));
    } else if (is == Is::socket_address) {
      const auto size =
          std::min<std::size_t>(call.arguments.at(place + 1), sizeof(sockaddr_storage));
      call.texts.emplace_back(place, base::socket_address_text(copy_memory(pid, address, size)));
    }
  }
}

// The file has the call's number and its arguments, or only -1 outside a call, and then the stack
// pointer and the instruction's address.
void read_call(const std::string& line, BlockedThread& thread) {
  std::istringstream words(line);
  CallInProgress call;
  words >> call.number >> std::hex;
  for (std::uint64_t& argument : call.arguments) {
    if (call.number >= 0) words >> argument;
  }
  std::uint64_t stack_pointer = 0;
  std::uint64_t instruction = 0;
  if (!(words >> stack_pointer >> instruction)) return;
  const std::uint32_t pid = thread.since.pid;
  thread.stack.user_registers = registers_with(stack_pointer, instruction);
  thread.stack.stack = copy_memory(pid, stack_pointer, kStackCopy);
  if (call.number >= 0) {
    call.call = &call_numbered(call.number);
    copy_texts(pid, call);
    if (const auto fd = awaited_descriptor(call, thread.stack))
      thread.file = look_up_descriptor(pid, *fd);
  }
  thread.call = std::move(call);
}

}  // namespace

std::optional<std::uint64_t> switches_if_blocked(std::uint32_t pid, std::uint32_t tid) {
  const base::Descriptor file(::open(task_file(pid, tid, "status").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 16384> bytes;
  const ssize_t size = ::read(file.get(), bytes.data(), bytes.size() - 1);
  if (size <= 0) return std::nullopt;
  bytes.at(static_cast<std::size_t>(size)) = '\0';
  const std::string_view text(bytes.data(), static_cast<std::size_t>(size));
  const auto after = [text](std::string_view key) {
    const std::size_t at = text.find(key);
    return at != std::string_view::npos ? text.data() + at + key.size() : "";
  };
  if (std::string_view("SDTtI").find(*after("\nState:\t")) == std::string_view::npos)
    return std::nullopt;
  return std::strtoull(after("\nvoluntary_ctxt_switches:\t"), nullptr, 10) +
         std::strtoull(after("\nnonvoluntary_ctxt_switches:\t"), nullptr, 10);
}

std::optional<BlockedThread> BlockedThread::read(const ThreadMoment& thread,
                                                 std::uint64_t switches) {
  BlockedThread blocked{thread};
  read_call(first_line_of(task_file(thread.pid, thread.tid, "syscall")), blocked);
  if (!blocked.call)
    blocked.kernel_function = first_line_of(task_file(thread.pid, thread.tid, "wchan"));
  if (switches_if_blocked(thread.pid, thread.tid) != switches) return std::nullopt;
  return blocked;
}

OutsideWait BlockedThread::wait(Tasks& tasks) const {
  OutsideWait wait{.begin = since, .call = kernel_function != "0" ? kernel_function : ""};
  describe_wait(wait, call ? &*call : nullptr, stack, tasks,
                [this](int /*fd*/) { return file.value_or(OpenFile{}); });
  return wait;
}

}  // namespace lookback::sources
