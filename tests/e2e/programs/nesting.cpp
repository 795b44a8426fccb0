// Call sites that interrupt one another to any depth: each faults on its own text.
#include <sys/mman.h>

#include <csignal>
#include <string_view>

#include "scenario.hpp"

namespace scenario {
namespace {

constexpr std::size_t kTextSpacing = 64 << 10;  // a whole number of pages
constexpr std::size_t kMostLevels = 16;
char* unreadable_texts;

void record_at_level(std::size_t level) {
  const std::string_view text(unreadable_texts + level * kTextSpacing, 2);
  LOOKBACK_EVENT("nested", "level", level, "text", text);
}

void record_one_deeper(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  const auto offset =
      static_cast<std::size_t>(static_cast<char*>(fault->si_addr) - unreadable_texts);
  const std::size_t level = offset / kTextSpacing;
  // In place of SA_NODEFER, which ThreadSanitizer overrides with a full mask.
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (level + 1 < kMostLevels) record_at_level(level + 1);
  char* const text = unreadable_texts + level * kTextSpacing;
  mprotect(text, kTextSpacing, PROT_READ | PROT_WRITE);
  text[0] = text[1] = static_cast<char>('a' + level);
}

SCENARIO(nested_sites) {
  unreadable_texts = static_cast<char*>(
      mmap(nullptr, kMostLevels * kTextSpacing, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  struct sigaction action {};
  action.sa_sigaction = record_one_deeper;
  action.sa_flags = SA_SIGINFO;
  REQUIRE(sigaction(SIGSEGV, &action, nullptr) == 0);
  record_at_level(0);
  LOOKBACK_EVENT("after");
}

}  // namespace
}  // namespace scenario
