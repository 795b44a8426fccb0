#include "reader/peers.hpp"

#include <set>

#include "buffer/finder.hpp"
#include "reader/trace.hpp"

namespace lookback::reader {
namespace {

stream::OpenPeer opener_of(const std::string& path, const std::vector<stream::EventPair>& pairs) {
  return [path, pairs](std::uint32_t source) -> std::unique_ptr<stream::Trace> {
    try {
      return std::make_unique<OpenedTrace>(path, source, pairs);
    } catch (const Error&) {
      return nullptr;  // its process has ended meanwhile
    }
  };
}

}  // namespace

std::vector<stream::OpenPeer> possible_peers(const std::vector<std::string>& names,
                                             const std::vector<stream::EventPair>& pairs) {
  namespace fs = std::filesystem;
  std::set<std::uint64_t> seen;  // by ring::Identity::process
  const std::vector<fs::path> searched = buffer::folders_to_search();
  std::set<fs::path> folders(searched.begin(), searched.end());
  for (const std::string& name : names) {
    // A trace may be of any process, which must not be read twice.
    if (!buffer::parse_pid(name)) return {};
    for (const auto& own : buffer::find_process(name, buffer::Access::read, buffer::Wanted::any)) {
      seen.insert(own->identity().process);
      folders.insert(own->path().parent_path());
    }
  }
  std::vector<stream::OpenPeer> peers;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : buffer::buffer_files(folder)) {
      try {
        const auto found = buffer::open_found(path, buffer::Access::read);
        if (found != nullptr && !found->is_copy() && !seen.contains(found->identity().process))
          peers.push_back(opener_of(path.string(), pairs));
      } catch (const Error&) {
        // Such a peer is named by its address.
      }
    }
  }
  return peers;
}

}  // namespace lookback::reader
