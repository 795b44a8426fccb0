// An archive comes from someone else, so only its regular files are written, and only below a new
// private folder. No symbolic link is made, so nothing outside the folder is written or read.
#include "reader/archive.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <clocale>
#include <cstdlib>

#include <fmt/format.h>

#if LOOKBACK_HAS_LIBARCHIVE
#include <archive.h>
#include <archive_entry.h>
#include <vector>
#endif

#include "base/error.hpp"

namespace lookback::reader {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kFolderPrefix = "lookback-unpacked-";

base::Descriptor open_folder(const fs::path& path) {
  return base::Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// A folder is locked before anything is put in it, so an empty one may be about to be used.
void remove_abandoned_folders(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator it(parent, error), end; !error && it != end; it.increment(error)) {
    if (!it->path().filename().string().starts_with(kFolderPrefix)) continue;
    const base::Descriptor folder = open_folder(it->path());
    struct stat status {};
    std::error_code ignored;
    if (folder && ::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() &&
        fs::exists(it->path() / "files", ignored) &&
        ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      fs::remove_all(it->path(), ignored);
    }
  }
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  // The path is canonical because libarchive refuses one that has a link or "..".
  std::error_code error;
  fs::path parent = fs::temp_directory_path(error);
  if (!error) parent = fs::canonical(parent, error);
  if (error) base::fail("can't unpack into the folder that TMPDIR names", error.value());
  remove_abandoned_folders(parent);
  std::string name = (parent / kFolderPrefix).string() + "XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    const int code = errno;
    base::fail(fmt::format("can't unpack into {} (TMPDIR names another folder)", parent.string()),
               code);
  }
  path_ = name;
  lock_ = open_folder(path_);
  ::flock(lock_.get(), LOCK_EX);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::unique_ptr<Unpacked> save_pipe(const std::optional<fs::path>& pipe) {
  const std::string name = pipe ? pipe->string() : "standard input";
  const base::Descriptor in(pipe ? ::open(pipe->c_str(), O_RDONLY | O_CLOEXEC)
                                 : ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!in) base::fail("can't open " + name);
  if (::isatty(in.get()) != 0)
    throw UsageError("the source - is standard input, which is a terminal: pipe a file into it");
  auto files = std::make_unique<Unpacked>();
  ::mkdir(files->root.c_str(), 0700);
  const base::Descriptor out(
      ::open((files->root / "piped").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  std::vector<std::byte> part(std::size_t{1} << 16);
  for (ssize_t size = 0; (size = ::read(in.get(), part.data(), part.size())) != 0;) {
    if (size < 0 && errno != EINTR) base::fail("can't read " + name);
    if (size > 0 && !base::write_all(out.get(), {part.data(), static_cast<std::size_t>(size)}))
      base::fail(fmt::format("can't keep a copy of {} (set TMPDIR to a folder with room)", name));
  }
  return files;
}

#if LOOKBACK_HAS_LIBARCHIVE
namespace {

// libarchive converts names to the thread's character set, and drops those that don't fit it.
class Utf8Names {
 public:
  Utf8Names()
      : utf8_(::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), before_(::uselocale(utf8_)) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() {
    ::uselocale(before_);
    if (utf8_ != nullptr) ::freelocale(utf8_);
  }

 private:
  locale_t utf8_;
  locale_t before_;
};

bool is_added_by_macos(const fs::path& entry) {
  for (const fs::path& part : entry) {
    if (part == "__MACOSX" || part == ".DS_Store" || part.string().starts_with("._")) return true;
  }
  return false;
}

[[noreturn]] void refuse(const fs::path& file, archive* reader) {
  const char* const cause = archive_error_string(reader);
  const int code = archive_errno(reader);
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    base::fail(fmt::format("can't unpack {} (set TMPDIR to a folder with room)", file.string()),
               code);
  }
  throw Error(fmt::format("can't unpack {}: {}", file.string(),
                          cause != nullptr ? cause : "it is damaged or cut short"));
}

// Gives false on failure.
bool extract(archive* reader, archive_entry* entry, Unpacked& into) {
  const char* const name = archive_entry_pathname(entry);
  if (name == nullptr) return false;
  if (is_added_by_macos(name)) return true;
  const auto inside = [&into](const char* path) { return into.root.string() + '/' + path; };
  if (const char* const original = archive_entry_hardlink(entry)) {
    archive_entry_copy_hardlink(entry, inside(original).c_str());
  } else if (archive_entry_filetype(entry) != AE_IFREG) {
    if (archive_entry_filetype(entry) == AE_IFLNK) ++into.links_left_out;
    return true;
  }
  archive_entry_copy_pathname(entry, inside(name).c_str());
  archive_entry_set_perm(entry, 0600);
  return archive_read_extract(reader, entry,
                              ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                  ARCHIVE_EXTRACT_SPARSE) == ARCHIVE_OK;
}

}  // namespace

bool can_unpack() { return true; }

std::unique_ptr<Unpacked> unpack(const fs::path& file) {
  constexpr std::size_t kBlockSize = std::size_t{64} << 10;
  const Utf8Names names;
  const std::unique_ptr<archive, int (*)(archive*)> owner(archive_read_new(), archive_read_free);
  archive* const reader = owner.get();
  if (reader == nullptr) throw std::bad_alloc();
  archive_read_support_filter_all(reader);
  // Not all formats: mtree takes plain text for a list of this machine's files.
  archive_read_support_format_tar(reader);
  archive_read_support_format_zip(reader);
  archive_read_support_format_7zip(reader);
  archive_read_support_format_raw(reader);
  archive_read_support_format_empty(reader);
  if (archive_read_open_filename(reader, file.c_str(), kBlockSize) != ARCHIVE_OK) {
    refuse(file, reader);
  }

  archive_entry* entry = nullptr;
  int status = archive_read_next_header(reader, &entry);
  if (archive_filter_code(reader, 0) == ARCHIVE_FILTER_NONE &&
      (archive_format(reader) == ARCHIVE_FORMAT_RAW || status == ARCHIVE_EOF)) {
    return nullptr;
  }
  auto unpacked = std::make_unique<Unpacked>();
  if (::mkdir(unpacked->root.c_str(), 0700) != 0) base::fail("can't unpack " + file.string());
  for (; status != ARCHIVE_EOF; status = archive_read_next_header(reader, &entry)) {
    if (status < ARCHIVE_WARN) refuse(file, reader);
    // The name that gzip stores could be anything.
    if (archive_format(reader) == ARCHIVE_FORMAT_RAW) archive_entry_copy_pathname(entry, "data");
    if (!extract(reader, entry, *unpacked)) refuse(file, reader);
  }
  return unpacked;
}
#else
bool can_unpack() { return false; }
std::unique_ptr<Unpacked> unpack(const fs::path& /*file*/) { return nullptr; }
#endif

}  // namespace lookback::reader
