#include "base/socket_address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>

namespace lookback::base {

std::string socket_address_text(ByteView address) {
  sockaddr_storage copy{};
  address = address.first(std::min(address.size(), sizeof copy));
  copy_bytes(reinterpret_cast<std::byte*>(&copy), address);
  if (copy.ss_family == AF_UNIX) {
    std::string path(
        text_of(address).substr(std::min(address.size(), offsetof(sockaddr_un, sun_path))));
    if (path.size() > 1 && path[0] == '\0' && path[1] != '\0') path[0] = '@';
    return path.erase(std::min(path.find('\0'), path.size()));
  }
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(reinterpret_cast<const sockaddr*>(&copy), static_cast<socklen_t>(address.size()),
                  host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  constexpr std::string_view kMapped = "::ffff:";
  std::string_view name = host.data();
  if (name.starts_with(kMapped) && name.find('.') != std::string_view::npos)
    name.remove_prefix(kMapped.size());
  return name.find(':') != std::string_view::npos ? fmt::format("[{}]:{}", name, port.data())
                                                  : fmt::format("{}:{}", name, port.data());
}

}  // namespace lookback::base
