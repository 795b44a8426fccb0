// Built twice, with the same code at the same offsets under different names.
#include "spin.hpp"

namespace PLUGIN {

[[gnu::noinline]] static void inside(void (*call_back)()) {
  if (call_back != nullptr) return call_back();
  spin(40'000);
}

}  // namespace PLUGIN

extern "C" void enter_plugin(void (*call_back)()) { PLUGIN::inside(call_back); }
