// Switches on the flight-recorder mode of Clang's XRay, for traced.cpp, and saves its log at exit.
#include <cstdlib>

// XRay's headers come only with Clang, and any compiler may build this file.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
int __xray_log_select_mode(const char* mode);
int __xray_log_init_mode(const char* mode, const char* settings);
int __xray_patch();
int __xray_log_finalize();
int __xray_log_flushLog();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

// It has 8 MiB, as Lookback's default channel does, and keeps even the shortest calls.
[[gnu::constructor]] void start() {
  __xray_log_select_mode("xray-fdr");
  __xray_log_init_mode("xray-fdr", "buffer_size=65536:buffer_max=128:func_duration_threshold_us=0");
  __xray_patch();
  std::atexit([] {
    __xray_log_finalize();
    __xray_log_flushLog();
  });
}

}  // namespace
