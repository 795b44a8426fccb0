#include "buffer/core_file.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <span>

#include "base/error.hpp"
#include "ring/files.hpp"
#include "ring/geometry.hpp"

namespace lookback::buffer {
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
    // An older library maps the header of a buffer that has grown more than once.
    std::map<std::uint64_t, std::vector<Part>> longest;
    const auto header = std::make_unique<ring::Header>();
    const std::vector<MappedFile> files = mapped_files();
    for (auto first = memory_.begin(); first != memory_.end(); ++first) {
      std::uint64_t magic = 0;
      if (!read(first->p_offset, magic) || magic != ring::kMagic ||
          !read(first->p_offset, *header) || header->ready.load() == 0) {
        continue;
      }
      const auto file = std::ranges::find(files, first->p_vaddr, &MappedFile::start);
      const std::vector<Part> parts = file != files.end() && file->offset == 0
                                          ? parts_of_file(files, file->name)
                                          : parts_in_a_row(first, header->size.load());
      if (size_of(parts) >= ring::kChannelsOffset &&
          size_of(parts) > size_of(longest[header->identity.nonce])) {
        longest[header->identity.nonce] = parts;
      }
    }
    Buffers found;
    for (const auto& [nonce, parts] : longest) {
      if (!parts.empty()) found.push_back(load(parts));
    }
    if (found.empty()) explain_absence(files);
    return found;
  }

 private:
  struct MappedFile {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t offset;
    std::string name;
  };

  // A range of a buffer that the core holds.
  struct Part {
    std::uint64_t in_buffer;
    std::uint64_t in_core;
    std::uint64_t size;
  };

  static std::uint64_t size_of(const std::vector<Part>& parts) {
    std::uint64_t size = 0;
    for (const Part& part : parts) size = std::max(size, part.in_buffer + part.size);
    return size;
  }

  // A buffer in private memory is one range of addresses.
  [[nodiscard]] std::vector<Part> parts_in_a_row(std::vector<Elf64_Phdr>::const_iterator segment,
                                                 std::uint64_t size) const {
    std::vector<Part> parts;
    const std::uint64_t start = segment->p_vaddr;
    for (std::uint64_t end = 0;
         segment != memory_.end() && segment->p_vaddr == start + end && (end == 0 || end < size);
         end += segment->p_filesz, ++segment) {
      parts.push_back({end, segment->p_offset, segment->p_filesz});
    }
    return parts;
  }

  // A process maps its buffer file in pieces, and leaves out what it doesn't use.
  [[nodiscard]] std::vector<Part> parts_of_file(const std::vector<MappedFile>& files,
                                                const std::string& name) const {
    std::vector<Part> parts;
    for (const MappedFile& file : files) {
      if (file.name != name) continue;
      const auto segment = std::ranges::lower_bound(memory_, file.start, {}, &Elf64_Phdr::p_vaddr);
      if (segment != memory_.end() && segment->p_vaddr == file.start) {
        parts.push_back(
            {file.offset, segment->p_offset, std::min(segment->p_filesz, file.end - file.start)});
      }
    }
    return parts;
  }

  [[nodiscard]] std::size_t read_bytes(std::uint64_t offset, void* to, std::size_t size) const {
    return static_cast<std::size_t>(
        std::max<ssize_t>(pread(fd_, to, size, static_cast<off_t>(offset)), 0));
  }

  template <class T>
  bool read(std::uint64_t offset, T& value) const {
    return read_bytes(offset, &value, sizeof value) == sizeof value;
  }

  [[nodiscard]] std::shared_ptr<Buffer> load(const std::vector<Part>& parts) const {
    base::Mapping image(std::min(size_of(parts), 16 * ring::kMaxSize), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (!image) base::fail("can't load the buffer in " + path_.string());
    std::uint64_t known = image.size();
    const std::vector<std::byte> zeros(64 * ring::kKiB);
    std::vector<std::byte> block(zeros.size());
    for (const Part& part : parts) {
      const std::uint64_t end = std::min(part.in_buffer + part.size, image.size());
      for (std::uint64_t at = part.in_buffer; at < end;) {
        const std::span got(block.data(),
                            read_bytes(part.in_core + at - part.in_buffer, block.data(),
                                       std::min(block.size(), end - at)));
        if (got.empty()) {
          known = std::min(known, at);
          break;
        }
        // Most of a buffer is holes, which should stay so.
        if (std::memcmp(got.data(), zeros.data(), got.size()) != 0) {
          std::ranges::copy(got, image.data() + at);
        }
        at += got.size();
      }
    }
    return std::make_shared<Buffer>(std::move(image), known, path_);
  }

  // From the NT_FILE note: a count, a page size, the ranges, and then their names.
  [[nodiscard]] std::vector<MappedFile> mapped_files() const {
    std::vector<std::byte> notes(std::min<std::uint64_t>(notes_.p_filesz, 256 * ring::kMiB));
    notes.resize(read_bytes(notes_.p_offset, notes.data(), notes.size()));
    std::vector<MappedFile> files;
    for (ring::Untrusted rest(notes); !rest.empty() && rest.sound();) {
      const auto note = rest.take<Elf64_Nhdr>();
      rest.take_bytes(ring::round_up(note.n_namesz, 4));
      ring::Untrusted body(rest.take_bytes(ring::round_up(note.n_descsz, 4)));
      if (note.n_type != NT_FILE) continue;
      const auto count = body.take<std::uint64_t>();
      const auto page = body.take<std::uint64_t>();
      while (files.size() < count && body.sound()) {
        const auto [start, end, offset] = body.take<std::array<std::uint64_t, 3>>();
        files.push_back({start, end, offset * page, {}});
      }
      for (MappedFile& file : files) {
        while (const char letter = body.take<char>()) file.name += letter;
      }
      break;
    }
    return files;
  }

  [[noreturn]] void explain_absence(const std::vector<MappedFile>& files) const {
    const std::string what = fmt::format("the core {} holds no Lookback buffer", path_.string());
    const auto file = std::ranges::find_if(
        files, [](const MappedFile& one) { return one.name.ends_with(ring::kBufferSuffix); });
    if (file != files.end()) {
      std::error_code error;
      throw Error(
          fmt::format("{}, because a core leaves out shared files. The buffer was {}, {}. To get "
                      "it into the next core, run "
                      "with LOOKBACK_DIR=none",
                      what, file->name,
                      fs::exists(file->name, error)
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

}  // namespace lookback::buffer
