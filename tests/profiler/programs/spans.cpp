// A program with call sites.
// usage: spans rounds COUNT PAUSE_US | spans sites PLUGIN... | spans deep
#include <unistd.h>

#include <string_view>

#include <lookback/lookback.hpp>

#include "plugin.hpp"

namespace work {

// Each is far shorter than the time between samples, so that many fall near the edge of a span.
[[gnu::noinline]] void parse() { count_to(100'000); }
[[gnu::noinline]] void store() { count_to(100'001); }

void one_round(long pause) {
  for (int at = 0; at < 8; ++at) {
    {
      LOOKBACK_SPAN("parse");
      parse();
    }
    LOOKBACK_SPAN("store");
    store();
  }
  LOOKBACK_SPAN("nap");
  usleep(static_cast<useconds_t>(pause));
}

[[gnu::noinline]] void note() { LOOKBACK_EVENT("noted", "line", __LINE__); }

[[gnu::noinline]] void descend(int depth) { depth == 0 ? note() : descend(depth - 1); }

}  // namespace work

int main(int count, char** words) {
  const std::string_view what = words[1];
  if (what == "rounds") {
    for (long left = std::strtol(words[2], nullptr, 10); left > 0; --left) {
      work::one_round(std::strtol(words[3], nullptr, 10));
    }
  }
  for (int at = 2; what == "sites" && at < count; ++at) run_plugin(words[at], work::note);
  if (what == "deep") work::descend(100);
}
