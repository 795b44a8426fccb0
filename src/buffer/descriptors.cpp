#include "buffer/descriptors.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>
#include <fstream>
#include <iterator>
#include <sstream>

#include "base/socket_address.hpp"

namespace lookback::buffer {
namespace {

// The kernel prints an address as 32-bit words in the machine's order: "0100007F:1F90".
std::string endpoint_text(const std::string& printed) {
  const std::size_t digits = std::min<std::size_t>(printed.find(':'), 32);
  if (digits >= printed.size()) return printed;
  in6_addr address{};
  for (std::size_t at = 0; at < digits / 8; ++at) {
    address.s6_addr32[at] =
        static_cast<std::uint32_t>(std::strtoul(printed.substr(at * 8, 8).c_str(), nullptr, 16));
  }
  const std::uint16_t port =
      htons(static_cast<std::uint16_t>(std::strtoul(&printed[digits + 1], nullptr, 16)));
  const sockaddr_in short_form{AF_INET, port, {address.s6_addr32[0]}, {}};
  const sockaddr_in6 long_form{AF_INET6, port, 0, address, 0};
  return base::socket_address_text(digits == 8 ? ByteView(std::as_bytes(std::span(&short_form, 1)))
                                               : std::as_bytes(std::span(&long_form, 1)));
}

template <class Take>
void for_each_row(const std::string& path, Take take) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    take(std::vector<std::string>{std::istream_iterator<std::string>(words), {}});
  }
}

}  // namespace

PresentDescriptors::PresentDescriptors(const Buffer& buffer) {
  if (const auto pid = buffer.running_pid()) folder_ = fmt::format("/proc/{}/", *pid);
}

std::string PresentDescriptors::name_of(std::uint64_t descriptor) {
  if (folder_.empty()) return {};
  std::error_code error;
  std::string link =
      std::filesystem::read_symlink(fmt::format("{}fd/{}", folder_, descriptor), error);
  if (!link.starts_with("socket:")) return link;
  if (!std::exchange(has_read_sockets_, true)) read_sockets();
  const auto known = sockets_.find(link);
  return known != sockets_.end() ? known->second : link;
}

// The names are those that the profile library gives a wait that has ended.
void PresentDescriptors::read_sockets() {
  const auto link_of = [](const std::string& inode) { return "socket:[" + inode + ']'; };
  for (const char* table : {"net/tcp", "net/tcp6", "net/udp", "net/udp6"}) {
    for_each_row(folder_ + table, [&](const std::vector<std::string>& row) {
      if (row.size() < 10) return;
      sockets_[link_of(row[9])] =
          row[2].ends_with(":0000") ? endpoint_text(row[1]) + " (local)" : endpoint_text(row[2]);
    });
  }
  for_each_row(folder_ + "net/unix", [&](const std::vector<std::string>& row) {
    if (row.size() == 8) sockets_[link_of(row[6])] = row[7] + " (local)";
  });
}

}  // namespace lookback::buffer
