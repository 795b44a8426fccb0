#include "profile/objects.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "filter/text.hpp"
#include "profile/unwinder.hpp"
#include "runtime/system.hpp"

namespace lookback::profile {
namespace {

constexpr std::size_t kLongestName = sizeof(ring::ThreadSlot::object);

void set_name(Object& object, std::string_view text) noexcept {
  object.name.add(text);
  if (text.size() <= kLongestName) return;
  object.name.cut_to(kLongestName - 3);
  object.name.add("...");
}

// inet_ntop() uses stdio, which is not safe in a signal handler.
void add_ipv4(const std::uint8_t* bytes, Name& name) noexcept {
  for (int at = 0; at < 4; ++at) name.add(at != 0 ? "." : "").add_number(bytes[at]);
}

void add_ipv6(const in6_addr& address, Name& name) noexcept {
  if (IN6_IS_ADDR_V4MAPPED(&address)) return add_ipv4(address.s6_addr + 12, name);
  const std::span<const std::uint16_t> groups(address.s6_addr16);
  const auto zeros = std::search_n(groups.begin(), groups.end(), 2, 0);
  const auto after = std::find_if(zeros, groups.end(), [](auto group) { return group != 0; });
  name.add('[');
  for (auto at = groups.begin(); at != groups.end(); ++at) {
    if (at == zeros) name.add("::");
    if (at >= zeros && at < after) continue;
    name.add(at != groups.begin() && at != after ? ":" : "").add_number(ntohs(*at), 16);
  }
  name.add(']');
}

void add_address(const sockaddr_storage& address, std::size_t size, Name& name) noexcept {
  if (address.ss_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(address);
    add_ipv4(reinterpret_cast<const std::uint8_t*>(&ipv4.sin_addr), name);
    name.add(':').add_number(ntohs(ipv4.sin_port));
  } else if (address.ss_family == AF_INET6) {
    const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(address);
    add_ipv6(ipv6.sin6_addr, name);
    name.add(':').add_number(ntohs(ipv6.sin6_port));
  } else if (address.ss_family == AF_UNIX && size > offsetof(sockaddr_un, sun_path) + 1) {
    const char* const path = reinterpret_cast<const sockaddr_un&>(address).sun_path;
    const std::size_t length =
        std::min(size, sizeof(sockaddr_un)) - offsetof(sockaddr_un, sun_path);
    const std::size_t skipped = path[0] == '\0' ? 1 : 0;
    name.add(skipped != 0 ? "@" : "");
    name.add({path + skipped, strnlen(path + skipped, length - skipped)});
  }
}

// One without a peer, such as a listener, is named by its own address.
void name_socket(int fd, Object& object) noexcept {
  using Is = ring::ConnectionHead::Is;
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (syscall(SYS_getsockname, fd, &address, &size) != 0) return;
  add_address(address, size, object.local);
  size = sizeof address;
  if (syscall(SYS_getpeername, fd, &address, &size) != 0) {
    if (!object.local.empty()) object.name.add(object.local.view()).add(" (local)");
    return;
  }
  add_address(address, size, object.remote);
  object.name.add(object.remote.view());
  if (address.ss_family != AF_UNIX) {
    if (!object.remote.empty()) object.connection.is = Is::network_socket;
    return;
  }
  object.connection.is = Is::local_socket;
  ucred peer{};
  size = sizeof peer;
  if (syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0)
    return;
  object.connection.peer_pid = static_cast<std::uint32_t>(peer.pid);
  // Both ends of a socket pair have the pid of whoever made it.
  if (!object.name.empty())
    object.name.add(" (pid ").add_number(object.connection.peer_pid).add(')');
}

void name_by_link(int fd, Object& object) noexcept {
  runtime::FileName link;
  link.add("/proc/thread-self/fd/").add_number(static_cast<std::uint64_t>(fd));
  char bytes[kLongestName + 1] = {};
  const long size = syscall(SYS_readlinkat, AT_FDCWD, link.c_str(), bytes, sizeof bytes);
  set_name(object, {bytes, size > 0 ? static_cast<std::size_t>(size) : 0});
}

}  // namespace

runtime::Text<3 * sizeof(Name)> Object::with_addresses() const noexcept {
  runtime::Text<3 * sizeof(Name)> text;
  text.add(name.view());
  if (connection.is != ring::ConnectionHead::Is::nothing)
    text.add('\0').add(local.view()).add('\0').add(remote.view());
  return text;
}

void name_descriptor(int fd, Object& object) noexcept {
  if (object.kind != ring::WaitKind::file) {
    struct stat status {};
    syscall(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH);
    object.connection.inode = status.st_ino;
    if (S_ISSOCK(status.st_mode)) name_socket(fd, object);
    if (S_ISFIFO(status.st_mode)) object.connection.is = ring::ConnectionHead::Is::pipe;
    if (object.kind == ring::WaitKind::descriptor) {
      if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) object.kind = ring::WaitKind::file;
      if (S_ISSOCK(status.st_mode)) object.kind = ring::WaitKind::socket;
      if (S_ISFIFO(status.st_mode)) object.kind = ring::WaitKind::pipe;
    }
  }
  if (object.name.empty()) name_by_link(fd, object);
}

void name_socket_address(const void* address, std::size_t size, Object& object) noexcept {
  sockaddr_storage copy{};
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  if (size > sizeof copy || !Readable::stack_from(Registers::here().sp).covers(start, size)) return;
  std::copy_n(static_cast<const char*>(address), size, reinterpret_cast<char*>(&copy));
  add_address(copy, size, object.name);
}

void copy_programs_text(const char* text, Object& object) noexcept {
  Readable memory = Readable::stack_from(Registers::here().sp);
  std::size_t size = 0;
  for (; size <= kLongestName; ++size) {
    if (!memory.covers(reinterpret_cast<std::uintptr_t>(text) + size, 1)) return;
    if (text[size] == '\0') break;
  }
  set_name(object, {text, size});
}

}  // namespace lookback::profile
