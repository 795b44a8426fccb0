#pragma once

#include <array>

#include "sources/data_source.hpp"

namespace lookback::sources {

std::unique_ptr<DataSource> kernel_source();
std::unique_ptr<DataSource> waits_source();
std::unique_ptr<DataSource> syscalls_source();
std::unique_ptr<DataSource> probe_source();
std::unique_ptr<DataSource> usdt_source();
std::unique_ptr<DataSource> addon_source();
std::unique_ptr<DataSource> functions_source();
std::unique_ptr<DataSource> branches_source();

// In the order of their options in the help, and of their lines in the summary.
inline constexpr std::array kAllSources{kernel_source,    waits_source,   syscalls_source,
                                        probe_source,     usdt_source,    addon_source,
                                        functions_source, branches_source};

}  // namespace lookback::sources
