// The libraries that `record` preloads for --locks, --alloc and --functions, and `run` too.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::sources {

// `name` is that of the option. Throws Error if it is not where the command's own place says.
std::filesystem::path find_addon(std::string_view name);
std::filesystem::path find_profile_library();
// The command loads this one itself.
std::filesystem::path find_http_client();

// "NAME=VALUE" settings that put these in front of whatever is preloaded already.
std::vector<std::string> preload_variables(const std::vector<std::filesystem::path>& addons);

}  // namespace lookback::sources
