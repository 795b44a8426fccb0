#include "ctf/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "base/error.hpp"
#include "ctf/files.hpp"
#include "ctf/layout.hpp"

namespace lookback::ctf {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kPiecePrefix = "piece_";

// Links are not followed, so that nothing outside the folder is ever removed.
fs::file_type type_at(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

// Readers do follow links, so that a trace can be put together from pieces that are kept elsewhere.
fs::file_type type_behind(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}

bool has_sidecar(const fs::path& folder, fs::file_type (*type_of)(const fs::path&)) {
  const auto holds = [&](const char* name) {
    return type_of(folder / name) == fs::file_type::regular;
  };
  return type_of(folder / kSidecarFolder) == fs::file_type::directory &&
         (holds(kClassesFile) || holds(kManifestFile) || holds(kUnfinishedFile));
}

bool is_removable_trace(const fs::path& folder) { return has_sidecar(folder, type_at); }

std::optional<std::uint64_t> piece_number(const std::string& name) {
  if (!name.starts_with(kPiecePrefix)) return std::nullopt;
  std::uint64_t number = 0;
  std::from_chars(name.data() + kPiecePrefix.size(), name.data() + name.size(), number);
  return piece_name(number) == name ? std::optional(number) : std::nullopt;
}

bool is_ctf_file_name(const std::string& name) {
  return name == kMetadataFile || is_stream_file_name(name);
}

void remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) base::fail("cannot remove " + path.string(), error.value());
}

// Whether another descriptor holds the lock. Where there are no locks, nobody does.
bool is_locked_against(const base::Descriptor& folder, int operation) {
  return ::flock(folder.get(), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

base::Descriptor open_folder(const fs::path& folder) {
  const int fd = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) {
    const int code = errno;
    base::fail("cannot open the folder " + folder.string(), code);
  }
  return base::Descriptor(fd);
}

void create_output(fs::path folder) {
  if (!folder.has_filename()) folder = folder.parent_path();  // it ended in a slash
  std::error_code error;
  if (folder.has_parent_path()) fs::create_directories(folder.parent_path(), error);
  if (error) base::fail("cannot create the folder " + folder.string(), error.value());
  make_private_folder(folder);
}

// Refuses, before anything is removed, where a new trace would need the name of a foreign file.
void check_no_foreign_file_is_in_the_way(const fs::path& folder) {
  const bool holds_trace = is_removable_trace(folder);
  for (const std::string& name : names_in(folder)) {
    const fs::path path = folder / name;
    const bool foreign =
        (is_ctf_file_name(name) && !(holds_trace && type_at(path) == fs::file_type::regular)) ||
        (name == kSidecarFolder && !holds_trace) ||
        (piece_number(name) &&
         !(type_at(path) == fs::file_type::directory && is_removable_trace(path)));
    if (foreign) {
      throw Error(fmt::format(
          "{} is not part of a Lookback trace, and --force removes nothing else: move it away or "
          "choose another folder",
          path.string()));
    }
  }
}

}  // namespace

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    names.push_back(it->path().filename().string());
  }
  if (error) base::fail("cannot list the folder " + folder.string(), error.value());
  std::sort(names.begin(), names.end());
  return names;
}

bool is_single_trace(const fs::path& folder) { return has_sidecar(folder, type_behind); }

std::string piece_name(std::uint64_t number) {
  return fmt::format("{}{:06}", kPiecePrefix, number);
}

std::vector<PieceFolder> pieces_in(const fs::path& folder) {
  std::vector<PieceFolder> pieces;
  for (const std::string& name : names_in(folder)) {
    const fs::path path = folder / name;
    const std::optional<std::uint64_t> number = piece_number(name);
    if (number && is_single_trace(path)) pieces.push_back({*number, path});
  }
  std::sort(pieces.begin(), pieces.end(),
            [](const PieceFolder& a, const PieceFolder& b) { return a.number < b.number; });
  return pieces;
}

void refuse_broken_links(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const fs::path& path = it->path();
    if (piece_number(path.filename().string()) && type_at(path) == fs::file_type::symlink &&
        !is_single_trace(path)) {
      throw Error(path.string() +
                  " is a link that leads to no piece of a trace: mend or remove it");
    }
  }
}

bool is_trace(const fs::path& folder) try {
  return is_single_trace(folder) || !pieces_in(folder).empty();
} catch (const Error&) {
  return false;
}

TraceState state_of(const fs::path& folder) {
  if (is_locked_against(open_folder(folder), LOCK_SH)) return TraceState::being_written;
  const auto is_unfinished = [](const fs::path& trace) {
    return type_behind(trace / kUnfinishedFile) == fs::file_type::regular;
  };
  if (is_unfinished(folder)) return TraceState::unfinished;
  for (const PieceFolder& piece : pieces_in(folder)) {
    if (is_unfinished(piece.folder)) return TraceState::unfinished;
  }
  return TraceState::finished;
}

void remove_trace(const fs::path& folder) {
  if (!is_removable_trace(folder)) return;
  for (const std::string& name : names_in(folder)) {
    if (is_ctf_file_name(name)) remove_file(folder / name);
  }
  // Last, so that a removal that is interrupted leaves something that is still known as a trace.
  for (const char* name : {kStacksFile, kManifestFile, kUnfinishedFile, kClassesFile}) {
    remove_file(folder / name);
  }
  ::rmdir((folder / kSidecarFolder).c_str());
}

void remove_piece(const fs::path& piece) {
  remove_trace(piece);
  ::rmdir(piece.c_str());  // it stays if it holds someone else's file
}

base::Descriptor lock_for_writing(const fs::path& folder) {
  base::Descriptor descriptor = open_folder(folder);
  if (is_locked_against(descriptor, LOCK_EX)) {
    throw Error(folder.string() +
                " is in use: another Lookback is writing a trace there; wait for it or choose "
                "another folder");
  }
  return descriptor;
}

void prepare_output(const fs::path& folder, bool force) {
  std::error_code ignored;
  const fs::file_status status = fs::status(folder, ignored);
  if (!fs::exists(status)) return create_output(folder);
  if (!fs::is_directory(status)) {
    throw Error(folder.string() + " exists and is not a folder: choose another name");
  }

  const base::Descriptor lock = lock_for_writing(folder);
  if (names_in(folder).empty()) return;
  if (!force) {
    throw Error(folder.string() + " is not empty: choose another folder, or use --force to " +
                (is_trace(folder) ? "replace the trace in it" : "write beside what it holds"));
  }
  check_no_foreign_file_is_in_the_way(folder);
  const std::vector<PieceFolder> pieces = pieces_in(folder);
  for (const PieceFolder& piece : pieces) lock_for_writing(piece.folder);  // throws if it is in use
  for (const PieceFolder& piece : pieces) remove_piece(piece.folder);
  remove_trace(folder);
}

}  // namespace lookback::ctf
