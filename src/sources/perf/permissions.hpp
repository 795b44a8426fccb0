// What the kernel allows this user. Each perf event that is tried stays disabled.
#pragma once

#include <linux/perf_event.h>

#include "sources/data_source.hpp"

namespace lookback::sources {

// Why the kernel refuses this event, or nothing.
std::optional<std::string> refusal_of(const perf_event_attr& attributes, int tid = 0);

std::optional<std::string> refusal_of_tracepoint(const std::string& name);

// Whether `options` can have the tracepoint that they need.
DoctorLine examine_tracepoints(const char* subject, const std::string& name, const char* options);
DoctorLine examine_ptrace();
std::vector<DoctorLine> examine_perf();

}  // namespace lookback::sources
