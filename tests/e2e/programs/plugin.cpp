#include <lookback/lookback.hpp>

namespace {

enum class Phase { loading, running, unloading };

inline void record_phase(Phase phase, int round) {
  LOOKBACK_EVENT(PLUGIN_NAME, "phase", phase, "round", round);
}

[[gnu::constructor]] void on_load() { record_phase(Phase::loading, 0); }
[[gnu::destructor]] void on_unload() { record_phase(Phase::unloading, 0); }

}  // namespace

extern "C" void run_plugin(int round) { record_phase(Phase::running, round); }
