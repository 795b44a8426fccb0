// Small CTF traces, written byte by byte, for what no tracer here can be made to write.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "support/end_to_end.hpp"

namespace lookback::testing {

// Numbers take their own size, and text ends in a NUL.
template <typename... Parts>
std::string packed(const Parts&... parts) {
  std::string bytes;
  const auto add = [&bytes]<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      bytes.append(reinterpret_cast<const char*>(&part), sizeof part);
    } else {
      bytes.append(part).push_back('\0');
    }
  };
  (add(parts), ...);
  return bytes;
}

// Its clock counts nanoseconds from the epoch. An event's id is its place in `events`.
struct MadeTrace {
  struct Event {
    std::string name;
    std::string fields{};
  };

  template <typename... Parts>
  static std::string event(int id, int time, const Parts&... parts) {
    return packed(id, std::int64_t{time}, parts...);
  }

  // `discarded` counts from the start of the stream.
  static std::string packet(int cpu, int from, int until, const std::string& events,
                            int discarded = 0) {
    constexpr std::size_t kContextSize = 32;
    const auto bits = static_cast<std::uint32_t>(8 * (kContextSize + events.size()));
    return packed(bits, bits, std::int64_t{from}, std::int64_t{until}, discarded, cpu) + events;
  }

  void write(const std::filesystem::path& folder, const std::vector<std::string>& streams) const {
    std::string metadata = R"(/* CTF 1.8 */
      typealias integer { size = 8; align = 8; } := u8;
      typealias integer { size = 32; align = 8; } := u32;
      typealias integer { size = 32; align = 8; signed = true; } := i32;
      trace { major = 1; minor = 8; byte_order = le; };
    )";
    metadata += "env { domain = \"" + domain + "\"; " + environment + " };\n";
    metadata += !has_clock ? "stream { event.header := struct { u32 id; };" : R"(
      clock { name = wall; freq = 1000000000; absolute = true; };
      typealias integer { size = 64; align = 8; map = clock.wall.value; } := time;
      stream {
        packet.context := struct {
          u32 packet_size; u32 content_size; time timestamp_begin; time timestamp_end;
          u32 events_discarded; u32 cpu_id;
        };
        event.header := struct { u32 id; time timestamp; };
    )";
    if (!context.empty()) metadata += "event.context := struct { " + context + " };";
    metadata += "};\n";
    for (std::size_t id = 0; id < events.size(); ++id) {
      metadata += "event { name = \"" + events[id].name + "\"; id = " + std::to_string(id) +
                  "; fields := struct { " + events[id].fields + " }; };\n";
    }
    std::filesystem::create_directories(folder);
    write_file(folder / "metadata", metadata);
    for (std::size_t at = 0; at < streams.size(); ++at) {
      write_file(folder / ("stream_" + std::to_string(at)), streams[at]);
    }
  }

  std::vector<Event> events;
  std::string context{};
  std::string domain = "ust";
  std::string environment{};  // further entries
  bool has_clock = true;
};

}  // namespace lookback::testing
