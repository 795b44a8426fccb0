#include "symbols/debug_files.hpp"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <vector>

#include <fmt/format.h>

namespace lookback::symbols {
namespace {

constexpr std::string_view kDebugRoot = "/usr/lib/debug";

std::vector<std::string> places_for(const std::string& path, const std::string& id,
                                    const char* link) {
  std::vector<std::string> places;
  if (id.size() > 2) {
    places.push_back(
        fmt::format("{}/.build-id/{}/{}.debug", kDebugRoot, id.substr(0, 2), id.substr(2)));
    places.push_back(path + ".debug");
    places.push_back(fmt::format("{}{}.debug", kDebugRoot, path));
    places.push_back(fmt::format("{}{}", kDebugRoot, path));
  }
  if (link != nullptr) {
    const std::string folder = path.substr(0, path.rfind('/'));
    places.push_back(fmt::format("{}/{}", folder, link));
    places.push_back(fmt::format("{}/.debug/{}", folder, link));
    places.push_back(fmt::format("{}{}/{}", kDebugRoot, folder, link));
  }
  std::erase(places, path);
  return places;
}

// What debuginfod has downloaded for gdb, and what `perf buildid-cache` has kept.
void add_caches(const std::string& id, std::vector<std::string>& places) {
  if (id.size() <= 2) return;
  const auto add = [&](const char* variable, const std::string& rest) {
    if (const char* const folder = std::getenv(variable)) places.push_back(folder + rest);
  };
  add("DEBUGINFOD_CACHE_PATH", fmt::format("/{}/debuginfo", id));
  add("XDG_CACHE_HOME", fmt::format("/debuginfod_client/{}/debuginfo", id));
  add("HOME", fmt::format("/.cache/debuginfod_client/{}/debuginfo", id));
  add("HOME", fmt::format("/.debug/.build-id/{}/{}/debug", id.substr(0, 2), id.substr(2)));
}

uLong checksum_of(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  std::vector<char> piece(std::size_t{64} << 10);
  uLong sum = 0;
  while (in.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    sum = crc32(sum, reinterpret_cast<const Bytef*>(piece.data()), static_cast<uInt>(in.gcount()));
  }
  return sum;
}

}  // namespace

std::unique_ptr<ElfFile> open_debug_file(const ElfFile& file, const std::string& path,
                                         std::uint32_t pid, Notes& notes) {
  const std::string id = file.build_id();
  GElf_Word checksum = 0;
  const std::vector<std::string> usual =
      places_for(path, id, dwelf_elf_gnu_debuglink(file.elf(), &checksum));
  std::vector<std::string> places = usual;
  for (const std::string& place : usual)
    places.push_back(fmt::format("/proc/{}/root{}", pid, place));
  add_caches(id, places);

  std::string of_another_build;
  for (const std::string& place : places) {
    auto found = ElfFile::open(place);
    if (!found) continue;
    // Without a build id, the debug link's checksum is all that ties the two files together.
    if (id.empty() ? checksum_of(place) == checksum : found->build_id() == id) return found;
    if (of_another_build.empty()) of_another_build = place;
  }
  if (!of_another_build.empty()) {
    notes.add(fmt::format("the debug file {} is not used, because it is of another build than {}",
                          of_another_build, path));
  }
  return nullptr;
}

}  // namespace lookback::symbols
