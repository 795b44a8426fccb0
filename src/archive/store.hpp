// The archive's files: which there are, and which give way so that it keeps to its limits.
//
// Room is made by thinning the oldest file that still has all its records. Thinned files may take
// half of the size, and beyond that the oldest goes. The last records of a process that did not
// exit are spared, while they take no more than a quarter.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "archive/limits.hpp"
#include "archive/rewriting.hpp"
#include "base/descriptor.hpp"
#include "base/task.hpp"
#include "buffer/buffer.hpp"
#include "packed/archive_folder.hpp"

namespace lookback::archive {

class Store {
 public:
  // Makes the folder if need be, locks it, and mends what a kill has left. Throws Error.
  Store(std::filesystem::path folder, const Limits& limits);

  struct Place {
    std::filesystem::path folder;
    std::optional<std::string> cursor{};  // if a part of the process has been saved
  };
  [[nodiscard]] bool has_all_of(const buffer::Buffers& buffers) const;
  Place place_for(const buffer::Buffers& buffers);

  // These take a Place::folder, which has at most one open file.
  std::filesystem::path new_file(const std::filesystem::path& folder);
  void note_closed(const std::filesystem::path& folder);
  // Makes the names in it last.
  static void sync_folder(const std::filesystem::path& folder);

  // Removes what is too old or too much, and starts any other work in the background. It waits for
  // that only while the archive is too large. False if the open files must be closed to make room.
  bool tidy(std::uint64_t open_size, std::size_t open_files);
  // Waits for the work in the background.
  void settle();

 private:
  struct Stored {
    packed::ArchiveFile file;
    std::uint64_t size = 0;  // on disk
    std::uint64_t records = 0;
    Time first{};
    Time last{};
    bool is_loose = false;  // unfinished, or in blocks that are too small
    bool is_damaged = false;
  };
  struct Process {
    // How many of the records of the file at `place` are among those that are to stay whole.
    [[nodiscard]] std::uint64_t last_records_in(std::size_t place) const;

    std::vector<Stored> files;  // that are closed
    bool has_exited = false;
    std::uint64_t last_number = 0;
    bool is_open = false;
    packed::SavedUpTo saved{};
  };
  struct Work {
    Rewrite rewrite;
    base::Task<std::vector<std::string>> damage;
  };
  struct Survey;

  void lock();
  void load(const std::filesystem::path& folder);
  Stored describe(const packed::ArchiveFile& file, Process* of_last);
  [[nodiscard]] const std::filesystem::path* folder_of(const buffer::Buffers& buffers) const;
  Survey survey();
  void remove_oldest(const std::filesystem::path& folder);
  bool forget_missing(const std::filesystem::path& folder);
  void forget_if_empty(const std::filesystem::path& folder);
  void start_work(const std::filesystem::path& folder, std::size_t place, bool thins);

  std::filesystem::path folder_;
  Limits limits_;
  base::Descriptor marker_;
  std::map<std::filesystem::path, Process> processes_;
  std::unordered_map<std::uint64_t, const std::filesystem::path*> by_buffer_;  // keys of those
  std::uint64_t closed_size_ = 0;
  Time next_survey_ = Time::min();
  std::optional<Work> work_;
};

}  // namespace lookback::archive
