// What a source knows about a process beside its records: how long it ran, and how it ended.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::stream {

enum class Ending : std::uint8_t {
  unknown,  // the source doesn't say whether it ended
  running,
  exited,
  crashed,
  killed,
  dead,  // nobody saw how
};

struct Fate {
  std::string name{};
  // A process that hangs writes nothing, so this can be long after its last record.
  std::optional<Time> alive_until{};
  Ending ending = Ending::unknown;
  std::optional<int> exit_status{};
  std::string signal{};  // "SIGSEGV"; empty if there was none or it is unknown

  // The rest is from the profile library.
  std::map<std::uint32_t, std::string> threads{};  // the names of those that it had at the end
  std::vector<std::string> parts{};                // that were on
  std::vector<std::string> notes{};                // about parts that could not work

  // As words of a shell; empty if unknown. A fate without a name has nothing else.
  std::string command{};
};

inline constexpr std::size_t kLongestCommand = 2048;
// From the first kLongestCommand bytes of /proc/PID/cmdline. It ends in "..." if there may be more.
std::string command_text(std::string_view words);

// By model::process_key(). Pid 0 stands for those that are not listed.
using Fates = std::map<std::uint32_t, Fate>;

// Adds what became known later, as from the buffer that a process made after an exec.
void update(Fate& fate, Fate later);

// What holds for a part of the source that ends before the process may have.
Fate as_of(std::optional<Time> alive_until, const Fate& fate);

// As in JSON, which has the names of the enumerators.
std::string_view name_of_ending(Ending ending);
Ending ending_named(std::string_view name);

// "running", "exited with status 3", "crashed with SIGSEGV", "killed by SIGKILL" or "dead".
std::string ending_text(const Fate& fate);

// Whether a process that this signal ends has crashed, and was not killed.
bool is_crash(int signal);
// "SIGSEGV", or "signal 40".
std::string signal_name(int number);

}  // namespace lookback::stream
