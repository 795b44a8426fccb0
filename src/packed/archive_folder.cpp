#include "packed/archive_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/units.hpp"
#include "ctf/folder.hpp"
#include "model/keys.hpp"
#include "stream/batch.hpp"

namespace lookback::packed {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kArchiveVersion = 1;
constexpr std::string_view kMarkerStart = "Lookback archive, format ";

std::optional<ArchiveFile> parse_name(const fs::path& folder, const std::string& name) {
  ArchiveFile file{folder, 0, 0, name.ends_with(".thin.lbp")};
  const char* const end = name.data() + name.size();
  const char* const dash = std::from_chars(name.data(), end, file.first).ptr;
  if (dash != end) std::from_chars(dash + 1, end, file.last);
  return file.first <= file.last && file.path().filename() == name ? std::optional(file)
                                                                   : std::nullopt;
}

[[noreturn]] void fail_to_open(const fs::path& path, const fs::path& folder, int code) {
  if (code != EMFILE) base::fail("can't open " + path.string(), code);
  throw Error(fmt::format(
      "the archive has more files than may be open at once: name one process's folder, such as {}, "
      "or raise 'ulimit -n'",
      folder.string()));
}

// Nothing if a file was replaced meanwhile.
std::optional<Files> try_open(const std::vector<ArchiveFile>& listed) {
  Files files;
  for (const ArchiveFile& each : listed) {
    const fs::path path = each.path();
    base::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!file && errno == ENOENT && !fs::is_symlink(path)) return std::nullopt;
    if (!file) fail_to_open(path, each.folder, errno);
    files.push_back(std::make_shared<File>(std::move(file), path.string()));
  }
  return files;
}

struct Process {
  [[nodiscard]] std::string title() const { return fmt::format("{} ({})", fate.name, pid); }

  Files files;
  std::uint32_t pid = 0;
  stream::Fate fate{};
};

Process open_process(const fs::path& folder, std::vector<std::string>& notes) {
  std::vector<ArchiveFile> listed;
  std::optional<Files> files;
  while (!files) files = try_open(listed = archive_files_in(folder));
  for (std::size_t at = 1; at < listed.size(); ++at) {
    if (listed[at].first == listed[at - 1].last + 1) continue;
    notes.push_back(fmt::format("{} lacks the files between {} and {}", folder.string(),
                                listed[at - 1].path().filename().string(),
                                listed[at].path().filename().string()));
  }
  Process process{std::move(*files)};
  for (const auto& file : process.files) {
    for (const auto& [pid, fate] : file->directory.fates()) {
      process.pid = pid;
      stream::update(process.fate, fate);
    }
  }
  return process;
}

// There may be thousands.
void add_note(std::vector<std::string>& notes, std::string_view start,
              std::vector<std::string> items) {
  constexpr std::size_t kMostItems = 3;
  if (items.empty()) return;
  const std::size_t more = items.size() - std::min(items.size(), kMostItems);
  items.resize(items.size() - more);
  notes.push_back(fmt::format("{}: {}{}", start, fmt::join(items, ", "),
                              more != 0 ? ", and " + base::count_text(more) + " more" : ""));
}

}  // namespace

fs::path ArchiveFile::path() const {
  return folder / fmt::format("{:08}-{:08}{}.lbp", first, last, is_thinned ? ".thin" : "");
}

std::vector<ArchiveFile> archive_files_in(const fs::path& process_folder,
                                          std::vector<ArchiveFile>* replaced) {
  std::vector<ArchiveFile> all;
  std::error_code error;
  for (fs::directory_iterator entry(process_folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (auto file = parse_name(process_folder, entry->path().filename())) all.push_back(*file);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail_to_open(process_folder, process_folder, error.value());
  std::ranges::sort(all, {}, [](const ArchiveFile& file) {
    return std::tuple(file.first, ~file.last, !file.is_thinned);
  });
  std::vector<ArchiveFile> files;
  for (ArchiveFile& file : all) {
    if (files.empty() || file.last > files.back().last) {
      files.push_back(std::move(file));
    } else if (replaced != nullptr) {
      replaced->push_back(std::move(file));
    }
  }
  return files;
}

std::vector<fs::path> process_folders_in(const fs::path& archive) {
  std::vector<fs::path> folders;
  for (const std::string& name : ctf::names_in(archive)) {
    if (std::error_code error; name != "lost+found" && fs::is_directory(archive / name, error))
      folders.push_back(archive / name);
  }
  return folders;
}

std::string archive_marker_text() { return fmt::format("{}{}\n", kMarkerStart, kArchiveVersion); }

bool is_archive(const fs::path& folder) {
  if (std::error_code error; !fs::is_regular_file(folder / kArchiveMarker, error))
    return ::access(folder.c_str(), R_OK | X_OK) == 0 && !archive_files_in(folder).empty();
  std::ifstream marker(folder / kArchiveMarker);
  if (unsigned version = 0;
      marker.ignore(kMarkerStart.size()) >> version && version > kArchiveVersion) {
    throw Error(fmt::format(
        "{} has archive format {}, and this Lookback reads up to {}: use a newer Lookback",
        folder.string(), version, kArchiveVersion));
  }
  return true;
}

std::optional<SavedUpTo> SavedUpTo::of(const Directory& file) {
  const std::optional<Bookmark>& bookmark = file.bookmark();
  if (!bookmark) return std::nullopt;
  std::istringstream words(bookmark->text);
  SavedUpTo saved;
  std::string state;
  if (!(words >> state >> saved.cursor)) return std::nullopt;
  saved.is_end = state == "ended";
  for (std::uint64_t nonce = 0; words >> std::hex >> nonce;) saved.buffers.push_back(nonce);
  return saved;
}

std::string SavedUpTo::text() const {
  return fmt::format("{} {} {:x}", is_end ? "ended" : "running", cursor, fmt::join(buffers, " "));
}

OpenedArchive open_archive(const fs::path& folder) {
  OpenedArchive opened;
  std::vector<Process> processes;
  std::error_code error;
  for (const fs::path& each : fs::exists(folder / kArchiveMarker, error)
                                  ? process_folders_in(folder)
                                  : std::vector{folder}) {
    Process process = open_process(each, opened.notes);
    if (!process.files.empty()) processes.push_back(std::move(process));
  }
  std::ranges::stable_sort(processes, std::greater(),
                           [](const Process& process) { return process.fate.alive_until; });
  std::set<std::uint32_t> taken;
  for (const Process& process : processes) taken.insert(process.pid);
  std::set<std::uint32_t> seen;
  std::uint32_t spare = 1U << model::kPidBits;
  std::vector<std::string> renumbered;
  std::vector<std::string> unended;
  for (Process& process : processes) {
    if (!seen.insert(process.pid).second) {
      while (taken.contains(--spare)) {
      }
      for (const auto& file : process.files) file->shown_pid = spare;
      renumbered.push_back(fmt::format("{} as {}", process.title(), spare));
    }
    const Directory& last = process.files.back()->directory;
    if (const auto saved = SavedUpTo::of(last);
        saved && !saved->is_end && !last.is_being_written()) {
      unended.push_back(fmt::format(
          "{} after {}", process.title(),
          base::local_time_text(process.fate.alive_until.value_or(Time{}), base::Date::shown)));
    }
    stream::append(opened.files, std::move(process.files));
  }
  add_note(opened.notes, "a later process had the same pid, so these are shown with another",
           std::move(renumbered));
  add_note(opened.notes,
           "the archive or the machine stopped while these were running, so there is nothing of",
           std::move(unended));
  return opened;
}

}  // namespace lookback::packed
