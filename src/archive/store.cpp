#include "archive/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "archive/thinning.hpp"
#include "base/console.hpp"
#include "base/durations.hpp"
#include "base/error.hpp"
#include "ctf/files.hpp"
#include "ctf/folder.hpp"

namespace lookback::archive {
namespace {

namespace fs = std::filesystem;

// What a file or a folder takes at least, on the usual file systems.
constexpr std::uint64_t kDiskBlock = 4096;
// Each takes memory here, and a descriptor in a reading.
constexpr std::size_t kMostProcesses = 10'000;

std::string folder_name(const buffer::Buffers& buffers) {
  std::string name = buffers.back()->process_name();
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 0x7F || std::isalnum(letter) == 0; }, '_');
  const ring::Identity& identity = buffers.front()->identity();
  return fmt::format("{}-{}-{:016x}", name, identity.pid, identity.nonce);
}

void remove_file(const fs::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) base::fail("cannot remove " + path.string());
}

// Drops what its writer added after the last bookmark, since that will be saved again. False if
// nothing is left.
bool cut_back(const fs::path& path) {
  const std::shared_ptr<packed::File> file = open_file(path);
  const packed::Directory& directory = file->directory;
  if (!directory.is_unfinished()) return true;
  if (const std::optional<packed::Bookmark>& bookmark = directory.bookmark()) {
    if (::truncate(path.c_str(), static_cast<off_t>(bookmark->end)) != 0)
      base::fail("cannot write " + path.string());
    return true;
  }
  // Its first bookmark comes before any block.
  if (directory.blocks().empty()) remove_file(path);
  return !directory.blocks().empty();
}

}  // namespace

// The oldest of each sort, by the folder of its process.
struct Store::Survey {
  struct Oldest {
    void consider(const fs::path& in, std::size_t at, const Stored& stored) {
      size += stored.size;
      if (folder != nullptr && time <= stored.last) return;
      *this = {&in, at, stored.last, size};
    }

    const fs::path* folder = nullptr;
    std::size_t place = 0;
    Time time{};
    std::uint64_t size = 0;  // of all of the sort
  };

  // The process whose oldest file must go, whatever room there is.
  [[nodiscard]] const fs::path* surplus(const Limits& limits, std::size_t processes,
                                        Time now) const {
    if (limits.age && any.folder != nullptr && base::between(any.time, now) > *limits.age)
      return any.folder;
    if (processes <= kMostProcesses) return nullptr;
    return exited.folder != nullptr ? exited.folder : any.folder;
  }

  Oldest any;
  Oldest exited;
  Oldest whole;
  Oldest thinned;
  Oldest spared;
  Oldest loose;
};

std::uint64_t Store::Process::last_records_in(std::size_t place) const {
  std::uint64_t left = has_exited ? 0 : kLastRecords;
  for (std::size_t later = place + 1; later < files.size() && left != 0; ++later)
    left -= std::min(left, files[later].records);
  return left;
}

Store::Store(fs::path folder, const Limits& limits) : folder_(std::move(folder)), limits_(limits) {
  lock();
  for (const fs::path& each : packed::process_folders_in(folder_)) load(each);
}

void Store::lock() {
  std::error_code error;
  if (!fs::exists(folder_, error)) {
    if (!folder_.has_filename()) folder_ = folder_.parent_path();
    fs::create_directories(folder_.parent_path(), error);
    ctf::make_private_folder(folder_);
  }
  if (!fs::is_directory(folder_, error))
    throw Error(fmt::format("{} is not a folder, which an archive is", folder_.string()));
  const fs::path marker = folder_ / packed::kArchiveMarker;
  const auto is_users = [](const std::string& name) { return name != "lost+found"; };
  if (!(packed::is_archive(folder_) && fs::exists(marker, error)) &&
      std::ranges::any_of(ctf::names_in(folder_), is_users)) {
    throw Error(
        fmt::format("{} holds other files, and is no archive: name an empty or a new folder",
                    folder_.string()));
  }
  marker_ =
      base::Descriptor(::open(marker.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!marker_) base::fail("cannot write " + marker.string());
  if (::flock(marker_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw Error(fmt::format("another 'lookback archive' is keeping {}", folder_.string()));
  if (!base::write_all(marker_.get(), base::bytes_of(packed::archive_marker_text())) ||
      ::fsync(marker_.get()) != 0)
    base::fail("cannot write " + marker.string());
  sync_folder(folder_);
}

void Store::load(const fs::path& folder) {
  std::vector<packed::ArchiveFile> replaced;
  std::vector<packed::ArchiveFile> files = packed::archive_files_in(folder, &replaced);
  if (files.empty()) return;
  for (const packed::ArchiveFile& file : replaced) remove_file(file.path());
  remove_file(folder / kRewriteName);
  if (!cut_back(files.back().path())) files.pop_back();
  if (files.empty()) return static_cast<void>(::rmdir(folder.c_str()));
  Process& process = processes_[folder];
  closed_size_ += kDiskBlock;
  for (const packed::ArchiveFile& file : files) process.files.push_back(describe(file, &process));
  process.last_number = files.back().last;
}

// It also counts the file's size.
Store::Stored Store::describe(const packed::ArchiveFile& file, Process* of_last) {
  const std::shared_ptr<packed::File> opened = open_file(file.path());
  const packed::Directory& directory = opened->directory;
  Stored stored{file, (directory.size() + kDiskBlock - 1) / kDiskBlock * kDiskBlock, 0, Time::max(),
                Time::min()};
  for (const packed::BlockEntry& block : directory.blocks()) {
    stored.first = std::min(stored.first, block.times.first);
    stored.last = std::max(stored.last, block.times.last);
    stored.records += block.times.records;
  }
  for (const auto& [pid, fate] : directory.fates()) {
    if (stored.records == 0) stored.last = fate.alive_until.value_or(Time::min());
    if (of_last != nullptr) of_last->has_exited = fate.ending == stream::Ending::exited;
  }
  // A program may give its records any time.
  stored.last = std::min(stored.last, Time(std::chrono::system_clock::now()));
  stored.first = std::min(stored.first, stored.last);
  stored.is_damaged = !directory.damage().empty();
  stored.is_loose = directory.is_unfinished() ||
                    directory.blocks().size() > 4 + 8 * stored.records / limits_.block_records();
  closed_size_ += stored.size;
  next_survey_ = Time::min();
  const std::optional<packed::SavedUpTo> saved = packed::SavedUpTo::of(directory);
  if (of_last == nullptr || !saved) return stored;
  of_last->saved = *saved;
  for (const std::uint64_t nonce : saved->buffers)
    by_buffer_[nonce] = &processes_.find(file.folder)->first;
  return stored;
}

const fs::path* Store::folder_of(const buffer::Buffers& buffers) const {
  for (const auto& each : buffers) {
    if (const auto known = by_buffer_.find(each->identity().nonce); known != by_buffer_.end())
      return known->second;
  }
  return nullptr;
}

bool Store::has_all_of(const buffer::Buffers& buffers) const {
  const fs::path* const folder = folder_of(buffers);
  if (folder == nullptr) return false;
  const packed::SavedUpTo& saved = processes_.at(*folder).saved;
  return saved.is_end && std::ranges::count(saved.buffers, buffers.back()->identity().nonce) != 0;
}

Store::Place Store::place_for(const buffer::Buffers& buffers) {
  if (const fs::path* const known = folder_of(buffers))
    return {*known, processes_.at(*known).saved.cursor};
  return {folder_ / folder_name(buffers)};
}

fs::path Store::new_file(const fs::path& folder) {
  const auto [entry, is_new] = processes_.try_emplace(folder);
  if (is_new) closed_size_ += kDiskBlock;
  if (std::error_code error; !fs::exists(folder, error)) {
    ctf::make_private_folder(folder);
    sync_folder(folder_);
  }
  Process& process = entry->second;
  process.is_open = true;
  ++process.last_number;
  return packed::ArchiveFile{folder, process.last_number, process.last_number}.path();
}

void Store::note_closed(const fs::path& folder) {
  Process& process = processes_.at(folder);
  process.is_open = false;
  const packed::ArchiveFile file{folder, process.last_number, process.last_number};
  if (std::error_code error; fs::exists(file.path(), error)) {
    process.files.push_back(describe(file, &process));
  } else {
    base::say(fmt::format("{} was removed while it was being written", file.path().string()));
  }
}

void Store::sync_folder(const fs::path& folder) {
  const base::Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems can't, and need not.
  if (!opened || (::fsync(opened.get()) != 0 && errno != EINVAL))
    base::fail("cannot write " + folder.string());
}

// A process's files go in their order, so that none is missing between two others.
Store::Survey Store::survey() {
  Survey found;
  for (const auto& [folder, process] : processes_) {
    bool has_whole = false;
    for (std::size_t place = 0; place < process.files.size(); ++place) {
      const Stored& stored = process.files[place];
      const bool is_whole = !stored.file.is_thinned && !stored.is_damaged;
      const bool is_spared = !process.is_open && process.last_records_in(place) != 0;
      Survey::Oldest& sort = is_whole ? found.whole : is_spared ? found.spared : found.thinned;
      if (is_whole ? !std::exchange(has_whole, true) : place == 0) {
        sort.consider(folder, place, stored);
      } else {
        sort.size += stored.size;
      }
      if (place == 0) found.any.consider(folder, place, stored);
      if (place == 0 && process.has_exited) found.exited.consider(folder, place, stored);
      if (stored.is_loose && !stored.is_damaged) found.loose.consider(folder, place, stored);
    }
  }
  return found;
}

bool Store::tidy(std::uint64_t open_size, std::size_t open_files) {
  const auto is_above = [&](std::uint64_t size) {
    return closed_size_ + open_size + (open_files + 2) * kDiskBlock > size;
  };
  // What is left is for the files that grow and the one that is being rewritten.
  const std::uint64_t enough = limits_.size - 3 * limits_.file_size();
  for (;;) {
    if (work_ && !work_->damage.is_done() && !is_above(limits_.size - limits_.file_size()))
      return true;
    settle();
    const Time now = std::chrono::system_clock::now();
    if (!is_above(enough) && now < next_survey_) return true;
    const Survey found = survey();
    const Survey::Oldest& thinned =
        found.spared.size > limits_.size / 4 || found.thinned.folder == nullptr ? found.spared
                                                                                : found.thinned;
    const bool has_many_thinned = found.thinned.size + found.spared.size > limits_.size / 2;
    if (const fs::path* const surplus = found.surplus(limits_, processes_.size(), now)) {
      remove_oldest(*surplus);
    } else if (!is_above(enough)) {
      if (found.loose.folder != nullptr) start_work(*found.loose.folder, found.loose.place, false);
      next_survey_ = now + limits_.file_age(std::chrono::minutes(1));
      return true;
    } else if (found.loose.folder != nullptr) {
      start_work(*found.loose.folder, found.loose.place, false);
    } else if (has_many_thinned && thinned.folder != nullptr) {
      remove_oldest(*thinned.folder);
    } else if (found.whole.folder != nullptr) {
      start_work(*found.whole.folder, found.whole.place, true);
    } else {
      return false;
    }
  }
}

void Store::remove_oldest(const fs::path& folder) {
  std::vector<Stored>& files = processes_.at(folder).files;
  remove_file(files.front().file.path());
  closed_size_ -= files.front().size;
  files.erase(files.begin());
  forget_if_empty(folder);
}

// A user may remove what is of no interest. False if all is there.
bool Store::forget_missing(const fs::path& folder) {
  const std::size_t missing =
      std::erase_if(processes_.at(folder).files, [this](const Stored& stored) {
        if (std::error_code error; fs::exists(stored.file.path(), error) || error) return false;
        closed_size_ -= stored.size;
        return true;
      });
  forget_if_empty(folder);
  return missing != 0;
}

void Store::forget_if_empty(const fs::path& folder) {
  const auto entry = processes_.find(folder);
  if (!entry->second.files.empty() || entry->second.is_open) return;
  ::rmdir(folder.c_str());
  closed_size_ -= kDiskBlock;
  std::erase_if(by_buffer_, [&entry](const auto& each) { return each.second == &entry->first; });
  processes_.erase(entry);
}

void Store::start_work(const fs::path& folder, std::size_t place, bool thins) {
  const Process& process = processes_.at(folder);
  const Stored& stored = process.files[place];
  Rewrite rewrite{.to = stored.file, .block_records = limits_.block_records()};
  if (thins) {
    // Thinned files are small, and thousands of them would be slow to open.
    const Stored* const before = place != 0 ? &process.files[place - 1] : nullptr;
    if (before != nullptr && before->file.is_thinned && !before->is_damaged &&
        before->size < limits_.file_size() / 4 &&
        base::between(before->first, stored.last) < limits_.file_age(std::chrono::hours(24))) {
      rewrite.copied = before->file;
      rewrite.to.first = before->file.first;
    }
    rewrite.thinned = stored.file;
    rewrite.to.is_thinned = true;
    for (const Stored& each : std::span(process.files).first(place))
      rewrite.earlier.push_back(each.file);
    rewrite.whole_records = process.last_records_in(place);
  } else {
    rewrite.copied = stored.file;
  }
  work_.emplace(Work{
      rewrite, base::Task<std::vector<std::string>>([rewrite] { return carry_out(rewrite); })});
}

void Store::settle() {
  if (!work_) return;
  Work work = std::move(*work_);
  work_.reset();
  const packed::ArchiveFile& to = work.rewrite.to;
  next_survey_ = Time::min();
  std::vector<std::string> damage;
  try {
    damage = work.damage.get();
  } catch (const Error&) {
    if (forget_missing(to.folder)) return;
    throw;
  }
  if (std::error_code error;
      damage.empty() && !fs::exists(to.path(), error) && forget_missing(to.folder))
    return;
  std::vector<Stored>& files = processes_.at(to.folder).files;
  const auto is_replaced = [&to](const Stored& stored) {
    return to.first <= stored.file.first && stored.file.last <= to.last;
  };
  const auto first = std::ranges::find_if(files, is_replaced);
  const auto end = std::find_if_not(first, files.end(), is_replaced);
  if (!damage.empty()) {
    // A rewritten file would no longer show what is missing.
    for (auto each = first; each != end; ++each) each->is_damaged = true;
    return base::say(damage.front() + ". The file stays as it is until it is removed");
  }
  sync_folder(to.folder);
  for (auto each = first; each != end; ++each) {
    closed_size_ -= each->size;
    if (each->file.path() != to.path()) remove_file(each->file.path());
  }
  *first = describe(to, nullptr);
  first->is_loose = false;
  files.erase(first + 1, end);
}

}  // namespace lookback::archive
