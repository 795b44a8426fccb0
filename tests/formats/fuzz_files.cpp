// The input is a byte of flags, then edits: u32 place | u8 size - 1 | bytes.
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include <lookback/reader.hpp>

#include "ctf/layout.hpp"
#include "export/json.hpp"
#include "export/text.hpp"
#include "fuzz.hpp"
#include "model/bytes.hpp"
#include "os/descriptor.hpp"

namespace lookback::fuzz {
namespace {

namespace fs = std::filesystem;

enum Flag : unsigned { kSave = 1, kLastOnly = 2, kKeepChecksumsWrong = 4, kCut = 8, kDrain = 16 };

struct Edits {
  explicit Edits(ByteView input) {
    if (input.empty()) return;
    flags = static_cast<unsigned>(input.front());
    for (input = input.subspan(1); input.size() > 5;) {
      const std::size_t size =
          std::min(static_cast<std::size_t>(input[4]) % 16 + 1, input.size() - 5);
      list.emplace_back(model::load<std::uint32_t>(input.data()),
                        model::text_of(input.subspan(5, size)));
      input = input.subspan(5 + size);
    }
  }

  unsigned flags = 0;
  std::vector<std::pair<std::size_t, std::string_view>> list;
};

class Scratch {
 public:
  Scratch() {
    std::string name = "/dev/shm/lookback-fuzz-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) std::abort();
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { fs::remove_all(path_); }

  static fs::path path_of(const std::string& name) {
    static const Scratch scratch;
    return scratch.path_ / name;
  }

 private:
  fs::path path_;
};

std::string contents_of(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

void read_as_the_commands_do(const fs::path& source, unsigned flags) {
  static const os::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const Selection last{.since = "-1h", .last = 5};
  Reader reader = Reader::open(source.string(), (flags & kLastOnly) != 0 ? last : Selection{});
  exporting::TextPrinter text(nowhere.get());
  exporting::JsonPrinter json(nowhere.get());
  const auto trace = (flags & kSave) != 0 ? create_trace(scratch_path("saved"), true) : nullptr;
  bool has_seen_flood = false;
  for (const Record& record : reader) {
    // These are alike, and printing them would take most of the time.
    if (record.type->name == "flood" && std::exchange(has_seen_flood, true)) continue;
    text.write(record);
    json.write(record);
    if (trace) trace->write(record);
  }
  if (trace) trace->finish();
}

// A file that is mostly holes. Edits go to the blocks that are in use, up to `editable` bytes.
class SparseFile {
 public:
  SparseFile(const std::string& name, std::string bytes, std::size_t editable)
      : path_(scratch_path(name)), bytes_(std::move(bytes)) {
    for (std::size_t at = 0; at < bytes_.size();) {
      const std::size_t used = bytes_.find_first_not_of('\0', at);
      if (used == std::string::npos) break;
      const std::size_t block = used / kBlock * kBlock;
      if (runs_.empty() || block != at) runs_.emplace_back(block, 0);
      runs_.back().second += kBlock;
      if (block < editable) blocks_.push_back(block);
      at = block + kBlock;
    }
  }

  void read(const Edits& edits) const {
    const os::Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    const auto put = [&](std::size_t at, std::string_view bytes) {
      if (pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(at)) < 0) std::abort();
    };
    for (const auto& [at, size] : runs_) put(at, std::string_view(bytes_).substr(at, size));
    std::size_t last = bytes_.size();
    for (const auto& [place, bytes] : edits.list) {
      last = blocks_[place / kBlock % blocks_.size()] + place % kBlock;
      put(last, bytes);
    }
    const std::size_t size = (edits.flags & kCut) != 0 ? last : bytes_.size();
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) std::abort();
    if ((edits.flags & kDrain) == 0) return read_as_the_commands_do(path_, edits.flags);
    const fs::path drained = scratch_path("drained");
    drain_as_record_does(path_, *create_trace(drained, true));
    // Whatever the buffer held, what was written of it is a sound trace.
    Reader reader = Reader::open(drained.string());
    while (reader.next() != nullptr) continue;
    if (!reader.damage().empty()) std::abort();
  }

 private:
  static constexpr std::size_t kBlock = 64;

  fs::path path_;
  std::string bytes_;
  std::vector<std::pair<std::size_t, std::size_t>> runs_;
  std::vector<std::size_t> blocks_;
};

constexpr std::size_t kPage = 4096;

// With the buffer in two segments, and a note that names a buffer file.
std::string core_around(const std::string& buffer) {
  constexpr std::string_view kNote("\0/nowhere/1.buf\0", 16);
  constexpr std::size_t kNoteAt = 256;
  Elf64_Ehdr elf{};
  std::copy_n("\177ELF\2\1\1", 7, elf.e_ident);
  elf.e_type = ET_CORE;
  elf.e_phoff = sizeof elf;
  elf.e_phnum = 3;
  const std::size_t first = 16 * kPage;
  const Elf64_Phdr segments[] = {
      {PT_NOTE, 0, kNoteAt, 0, 0, kNote.size(), 0, 0},
      {PT_LOAD, 0, kPage, kPage, 0, first, 0, 0},
      {PT_LOAD, 0, kPage + first, kPage + first, 0, buffer.size() - first, 0, 0}};
  std::string core(kPage, '\0');
  model::store(model::store(reinterpret_cast<std::byte*>(core.data()), elf), segments);
  return core.replace(kNoteAt, kNote.size(), kNote) + buffer;
}

void seal_packets(std::string& file) {
  auto* const bytes = reinterpret_cast<std::byte*>(file.data());
  for (std::size_t at = 0; at + sizeof(ctf::PacketHead) <= file.size();) {
    auto head = model::load<ctf::PacketHead>(bytes + at);
    const std::size_t size = std::clamp<std::size_t>(head.size(), sizeof head, file.size() - at);
    head.body_checksum = ctf::checksum({bytes + at + sizeof head, size - sizeof head});
    head.head_checksum = ctf::head_checksum_of(head);
    model::store(bytes + at, head);
    at += size;
  }
}

void seal_blocks(std::string& file) {
  constexpr std::size_t kHead = 12;
  auto* const bytes = reinterpret_cast<std::byte*>(file.data());
  for (std::size_t at = 0; at + kHead <= file.size();) {
    const std::size_t size =
        std::min<std::size_t>(model::load<std::uint32_t>(bytes + at), file.size() - at - kHead);
    model::store(bytes + at + 4, ctf::checksum({bytes + at + kHead, size}));
    at += kHead + size;
  }
}

void seal_lines(std::string& file) {
  constexpr std::size_t kPrefix = 17;
  std::istringstream lines(std::exchange(file, ""));
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, kPrefix);
    file += fmt::format("{:016x} {}\n", ctf::checksum(model::bytes_of(line)), line);
  }
}

using Files = std::map<std::string, std::string>;

Files stored_trace() {
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(kStoredTrace)) {
    if (entry.is_regular_file()) files[fs::relative(entry, kStoredTrace)] = contents_of(entry);
  }
  return files;
}

}  // namespace

fs::path scratch_path(const std::string& name) { return Scratch::path_of(name); }

void read_edited_buffer(ByteView input) {
  static const SparseFile buffer("buffer", contents_of(kStoredBuffer), SIZE_MAX);
  buffer.read(Edits(input));
}

void read_edited_core(ByteView input) {
  static const SparseFile core("core", core_around(contents_of(kStoredBuffer)), kPage + 512);
  core.read(Edits(input));
}

void read_edited_trace(ByteView input) {
  static const Files stored = stored_trace();
  const Edits edits(input);
  Files files = stored;
  for (const auto& [place, bytes] : edits.list) {
    std::string& file =
        std::next(files.begin(), static_cast<int>((place >> 24) % files.size()))->second;
    const std::size_t at = (place & 0xFF'FFFF) % (file.size() + 1);
    file.replace(at, (edits.flags & kCut) != 0 ? file.size() : bytes.size(), bytes);
  }
  const fs::path folder = scratch_path("trace");
  fs::create_directories(folder / ctf::kSidecarFolder);
  for (auto& [name, file] : files) {
    if ((edits.flags & kKeepChecksumsWrong) == 0) {
      if (ctf::is_stream_file_name(name)) seal_packets(file);
      if (name == ctf::kStacksFile) seal_blocks(file);
      if (name == ctf::kClassesFile || name == ctf::kManifestFile) seal_lines(file);
    }
    std::ofstream(folder / name) << file;
  }
  read_as_the_commands_do(folder, edits.flags);
}

}  // namespace lookback::fuzz
