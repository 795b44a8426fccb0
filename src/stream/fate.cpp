#include "stream/fate.hpp"
#include "base/escape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

namespace lookback::stream {
namespace {

constexpr std::array<std::string_view, 6> kEndingNames{"unknown", "running", "exited",
                                                       "crashed", "killed",  "dead"};

}  // namespace

std::string command_text(std::string_view words) {
  const bool is_cut =
      words.size() >= kLongestCommand && !words.ends_with(std::string_view("\0\0", 2));
  words = words.substr(0, words.find_last_not_of('\0') + 1);
  std::string text;
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find('\0'));
    if (!text.empty()) text += ' ';
    text += base::quoted_for_shell(word);
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  if (is_cut) text.append(" ...");
  return text;
}

void update(Fate& fate, Fate later) {
  if (later.command.empty()) later.command = fate.command;
  if (later.name.empty() && later.ending == Ending::unknown && !later.alive_until) {
    // A buffer has the words from before the program could overwrite them.
    if (fate.command.empty()) fate.command = later.command;
    return;
  }
  later.alive_until = std::max(fate.alive_until, later.alive_until);
  // Of several buffers, as a program and its plugin have, the one that saw the end knows best.
  const auto rank = [](const Fate& each) {
    return std::pair(each.ending != Ending::unknown && each.ending != Ending::dead,
                     each.ending == Ending::crashed);
  };
  if (rank(later) < rank(fate)) {
    fate.alive_until = later.alive_until;
  } else {
    fate = std::move(later);
  }
}

Fate as_of(std::optional<Time> alive_until, const Fate& fate) {
  return {.name = fate.name,
          .alive_until = alive_until,
          .parts = fate.parts,
          .notes = fate.notes,
          .command = fate.command};
}

std::string_view name_of_ending(Ending ending) {
  return kEndingNames.at(static_cast<std::size_t>(ending));
}

Ending ending_named(std::string_view name) {
  const auto* const found = std::ranges::find(kEndingNames, name);
  return found != kEndingNames.end() ? static_cast<Ending>(found - kEndingNames.begin())
                                     : Ending::unknown;
}

std::string ending_text(const Fate& fate) {
  std::string text(name_of_ending(fate.ending));
  if (fate.exit_status) return fmt::format("{} with status {}", text, *fate.exit_status);
  if (fate.signal.empty()) return text;
  return fmt::format("{} {} {}", text, fate.ending == Ending::killed ? "by" : "with", fate.signal);
}

bool is_crash(int signal) {
  return std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS},
                            signal) != 0;
}

std::string signal_name(int number) {
  const char* const name = sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

}  // namespace lookback::stream
