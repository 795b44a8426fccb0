// What all readings of one packed file share.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "packed/block_decoder.hpp"
#include "packed/directory.hpp"

namespace lookback::packed {

class File {
 public:
  File(base::Descriptor descriptor, std::string name)
      : directory(std::move(descriptor), std::move(name)) {}

  // A reading can't turn back to the blocks once it has begun, so this checks the sums at once.
  bool has_sound_outline() {
    std::call_once(is_checked_, [this] {
      try {
        for (const BlockEntry& section : directory.outline().sections)
          (void)directory.body_at(section.offset);
        is_sound_ = !directory.outline().cuts.empty();
      } catch (const Malformed&) {
        is_sound_ = false;
      }
    });
    return is_sound_;
  }

  Directory directory;
  KnownTypes types;
  // For a file of one process, in place of a pid that another in the same source has too.
  std::optional<std::uint32_t> shown_pid;

 private:
  std::once_flag is_checked_;
  bool is_sound_ = false;
};

// That are read as one source.
using Files = std::vector<std::shared_ptr<File>>;

}  // namespace lookback::packed
