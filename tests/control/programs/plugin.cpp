#include <lookback/lookback.hpp>

extern "C" void reach_sites() {
  LOOKBACK_EVENT("plugin.loud");
  LOOKBACK_EVENT_AT(trace, "plugin.quiet");
}
