#include "sources/addons/preload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include <lookback/record.hpp>

namespace lookback::sources {
namespace {

std::string file_of(std::string_view addon) { return fmt::format("liblookback-{}.so", addon); }

std::string with_inherited(const char* name, const std::vector<std::string>& items) {
  const char* const inherited = std::getenv(name);
  const bool has_any = inherited != nullptr && *inherited != '\0';
  return fmt::format("{}={}{}{}", name, fmt::join(items, ":"), has_any ? ":" : "",
                     has_any ? inherited : "");
}

// `file` is relative to the add-ons' folder, where it is installed or in the build's.
std::filesystem::path find_library(const std::string& file, std::string_view needed_by) {
  std::error_code ignored;
  const auto own_folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const auto installed = (own_folder / LOOKBACK_ADDON_FOLDER / file).lexically_normal();
  for (const auto& path : {installed, (own_folder / "../lib/lookback" / file).lexically_normal()}) {
    if (std::filesystem::exists(path, ignored)) return path;
  }
  throw Error(fmt::format("{} needs {}, which is missing: install all of Lookback", needed_by,
                          installed.string()));
}

}  // namespace

std::filesystem::path find_addon(std::string_view name) {
  return find_library(file_of(name), fmt::format("--{}", name));
}

std::filesystem::path find_profile_library() {
  return find_library("../" + file_of("profile") + ".1", "'run'");
}

std::filesystem::path find_http_client() {
  return find_library(file_of("http"), "sending to a URL, in a build with libcurl,");
}

std::vector<std::string> preload_variables(const std::vector<std::filesystem::path>& addons) {
  if (addons.empty()) return {};
  const std::string folder = addons.front().parent_path().string();
  if (folder.find_first_of(":;") != std::string::npos) {
    throw Error(fmt::format(
        "the loader can't preload from {}: move Lookback to a path without : or ;", folder));
  }
  // LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not.
  const bool has_space = folder.find(' ') != std::string::npos;
  std::vector<std::string> names;
  names.reserve(addons.size());
  for (const auto& addon : addons) names.push_back((has_space ? addon.filename() : addon).string());
  std::vector<std::string> variables{with_inherited("LD_PRELOAD", names)};
  if (has_space) variables.push_back(with_inherited("LD_LIBRARY_PATH", {folder}));
  // GCC's AddressSanitizer would refuse to start behind a preloaded library. And behind another
  // malloc, it can't tell the loader's blocks from leaks.
  std::vector<std::string> sanitizer{"verify_asan_link_order=0"};
  if (std::ranges::count(addons, addons.front().parent_path() / file_of("alloc")) != 0) {
    sanitizer.emplace_back("detect_leaks=0");
  }
  variables.push_back(with_inherited("ASAN_OPTIONS", sanitizer));
  return variables;
}

}  // namespace lookback::sources
