// C++ for Python and Rust to call.
#include <lookback/lookback.hpp>

extern "C" void native_work() { LOOKBACK_SPAN("native"); }
