#include "capture/core_file.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "os/error.hpp"
#include "ring/files.hpp"
#include "ring/geometry.hpp"

namespace lookback::capture {
namespace {

namespace fs = std::filesystem;

class Core {
 public:
  Core(int fd, fs::path path) : fd_(fd), path_(std::move(path)) {
    Elf64_Ehdr elf{};
    if (!read(0, elf) || elf.e_type != ET_CORE) {
      throw Error(fmt::format(
          "{0} is a program or library, not a core file: 'lookback record -- {0}' runs a program",
          path_.string()));
    }
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_ident[EI_DATA] != ELFDATA2LSB) {
      throw Error(path_.string() + " is not the core of a 64-bit little-endian program");
    }
    std::uint64_t count = elf.e_phnum;
    if (Elf64_Shdr extra{}; count == PN_XNUM && read(elf.e_shoff, extra)) count = extra.sh_info;
    Elf64_Phdr segment{};
    for (std::uint64_t at = 0; at < count && read(elf.e_phoff + at * sizeof segment, segment);
         ++at) {
      if (segment.p_type == PT_LOAD && segment.p_filesz != 0) memory_.push_back(segment);
      if (segment.p_type == PT_NOTE) notes_ = segment;
    }
    std::ranges::sort(memory_, {}, &Elf64_Phdr::p_vaddr);
  }

  Buffers buffers() {
    // A buffer that has grown is mapped more than once. The longest mapping has it all.
    std::map<std::uint64_t, std::span<const Elf64_Phdr>> longest;
    const auto header = std::make_unique<ring::Header>();
    for (auto first = memory_.begin(); first != memory_.end(); ++first) {
      std::uint64_t magic = 0;
      if (!read(first->p_offset, magic) || magic != ring::kMagic ||
          !read(first->p_offset, *header) || header->ready.load() == 0) {
        continue;
      }
      auto last = first + 1;
      while (last != memory_.end() && last->p_vaddr == end_of(last[-1]) &&
             last->p_vaddr - first->p_vaddr < header->size.load()) {
        ++last;
      }
      const std::span<const Elf64_Phdr> run(first, last);
      if (size_of(run) >= ring::kChannelsOffset &&
          size_of(run) > size_of(longest[header->identity.nonce])) {
        longest[header->identity.nonce] = run;
      }
    }
    Buffers found;
    for (const auto& [nonce, run] : longest) {
      if (!run.empty()) found.push_back(load(run));
    }
    if (found.empty()) explain_absence();
    return found;
  }

 private:
  static std::uint64_t end_of(const Elf64_Phdr& segment) {
    return segment.p_vaddr + segment.p_filesz;
  }
  static std::uint64_t size_of(std::span<const Elf64_Phdr> run) {
    return run.empty() ? 0 : end_of(run.back()) - run.front().p_vaddr;
  }

  [[nodiscard]] std::size_t read_bytes(std::uint64_t offset, void* to, std::size_t size) const {
    return static_cast<std::size_t>(
        std::max<ssize_t>(pread(fd_, to, size, static_cast<off_t>(offset)), 0));
  }

  template <class T>
  bool read(std::uint64_t offset, T& value) const {
    return read_bytes(offset, &value, sizeof value) == sizeof value;
  }

  [[nodiscard]] std::shared_ptr<Buffer> load(std::span<const Elf64_Phdr> run) const {
    os::Mapping image(std::min(size_of(run), 16 * ring::kMaxSize), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (!image) os::fail("can't load the buffer in " + path_.string());
    std::uint64_t loaded = 0;
    const std::vector<std::byte> zeros(64 * ring::kKiB);
    std::vector<std::byte> block(zeros.size());
    for (const Elf64_Phdr& segment : run) {
      const std::uint64_t start = segment.p_vaddr - run.front().p_vaddr;
      while (loaded >= start && loaded < std::min(start + segment.p_filesz, image.size())) {
        const std::size_t wanted =
            std::min({block.size(), start + segment.p_filesz - loaded, image.size() - loaded});
        const std::span got(block.data(),
                            read_bytes(segment.p_offset + loaded - start, block.data(), wanted));
        if (got.empty()) break;
        // Most of a buffer is holes, which should stay so.
        if (std::memcmp(got.data(), zeros.data(), got.size()) != 0) {
          std::ranges::copy(got, image.data() + loaded);
        }
        loaded += got.size();
      }
    }
    return std::make_shared<Buffer>(std::move(image), loaded, path_);
  }

  // The notes list the files that were mapped.
  [[nodiscard]] std::optional<fs::path> mapped_buffer_file() const {
    std::string notes(std::min<std::uint64_t>(notes_.p_filesz, 256 * ring::kMiB), '\0');
    notes.resize(read_bytes(notes_.p_offset, notes.data(), notes.size()));
    const std::size_t suffix = notes.rfind(std::string(ring::kBufferSuffix) + '\0');
    const std::size_t start = notes.find('/', notes.rfind('\0', suffix) + 1);
    if (suffix == std::string::npos || start > suffix) return std::nullopt;
    return notes.c_str() + start;
  }

  [[noreturn]] void explain_absence() const {
    const std::string what = fmt::format("the core {} holds no Lookback buffer", path_.string());
    if (const auto file = mapped_buffer_file()) {
      std::error_code error;
      throw Error(
          fmt::format("{}, because a core leaves out shared files. The buffer was {}, {}. To get "
                      "it into the next core, run "
                      "with LOOKBACK_DIR=none",
                      what, file->string(),
                      fs::exists(*file, error)
                          ? "which is still there: give that as the source"
                          : "which is not on this machine now: look where the program ran"));
    }
    char last = 0;
    if (memory_.empty() || !read(memory_.back().p_offset + memory_.back().p_filesz - 1, last)) {
      throw Error(what +
                  ", but it is cut short: check 'ulimit -c', and see whether 'lookback ps' lists "
                  "the process");
    }
    throw Error(what +
                ": the program was not linked with Lookback, reached no call site, or ran with "
                "LOOKBACK=off. "
                "If it did have a buffer file, 'lookback ps' lists it");
  }

  int fd_;
  fs::path path_;
  std::vector<Elf64_Phdr> memory_;
  Elf64_Phdr notes_{};
};

}  // namespace

Buffers buffers_in_core(int fd, const fs::path& path) { return Core(fd, path).buffers(); }

}  // namespace lookback::capture
