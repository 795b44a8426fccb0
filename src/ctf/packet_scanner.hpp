#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ctf/contents.hpp"
#include "ctf/files.hpp"
#include "ctf/layout.hpp"

namespace lookback::ctf {

// Finds the sound packets of one stream file, and keeps account of what lies between them.
class PacketScanner {
 public:
  // Packets of a trace other than `trace_id` are damage.
  PacketScanner(const StreamFile& stream, std::optional<std::uint64_t> trace_id)
      : file_(stream.path),
        size_(stream.size),
        may_end_short_(stream.may_end_short),
        trace_id_(trace_id) {}

  // The next head that is sound, in order of time, and whose packet is all in the file.
  std::optional<PacketHead> next_head();

  // Reads what follows the head that was last given. False if its checksum is wrong.
  bool read_body(const PacketHead& head, std::vector<std::byte>& body);

  // Notes what is wrong with the packet that was last given.
  void report_packet(std::string_view problem);

  [[nodiscard]] std::vector<std::string> damage() const;

 private:
  std::optional<PacketHead> sound_head_at(std::uint64_t offset);
  std::uint64_t find_magic(std::uint64_t from);
  void report_gap(std::uint64_t from, std::uint64_t to);
  void report(const std::string& problem);

  InputFile file_;
  std::uint64_t size_;
  bool may_end_short_;
  std::optional<std::uint64_t> trace_id_;
  std::uint64_t packet_at_ = 0;  // of the head that was last given
  std::uint64_t next_at_ = 0;
  bool inside_damage_ = false;  // what lies at next_at_ is already reported
  std::int64_t last_time_ = std::numeric_limits<std::int64_t>::min();
  std::vector<std::string> damage_;
  std::uint64_t unlisted_damage_ = 0;
};

}  // namespace lookback::ctf
