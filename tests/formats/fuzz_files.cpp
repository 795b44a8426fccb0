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

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "ctf/layout.hpp"
#include "fuzz.hpp"
#include "output/json.hpp"
#include "output/text.hpp"
#include "packed/compression.hpp"
#include "packed/sections.hpp"

namespace lookback::fuzz {
namespace {

namespace fs = std::filesystem;

enum Flag : unsigned {
  kSave = 1,
  kLastOnly = 2,
  kKeepChecksumsWrong = 4,
  kCut = 8,
  kDrain = 16,
  kOutlined = 32
};

struct Edits {
  explicit Edits(ByteView input) {
    if (input.empty()) return;
    flags = static_cast<unsigned>(input.front());
    for (input = input.subspan(1); input.size() > 5;) {
      const std::size_t size =
          std::min(static_cast<std::size_t>(input[4]) % 16 + 1, input.size() - 5);
      list.emplace_back(base::load<std::uint32_t>(input.data()),
                        base::text_of(input.subspan(5, size)));
      input = input.subspan(5 + size);
    }
  }

  // The top byte of the place has chosen the file.
  void apply(std::string& file, std::size_t place, std::string_view bytes) const {
    const std::size_t at = (place & 0xFF'FFFF) % (file.size() + 1);
    file.replace(at, (flags & kCut) != 0 ? file.size() : bytes.size(), bytes);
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
  static const base::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const Selection last{.since = "-1h", .last = 5};
  Reader reader = Reader::open(source.string(), (flags & kLastOnly) != 0 ? last : Selection{});
  output::TextPrinter text(nowhere.get());
  output::JsonPrinter json(nowhere.get());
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
    const base::Descriptor file(
        open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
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
  base::store(base::store(reinterpret_cast<std::byte*>(core.data()), elf), segments);
  return core.replace(kNoteAt, kNote.size(), kNote) + buffer;
}

void seal_packets(std::string& file) {
  auto* const bytes = reinterpret_cast<std::byte*>(file.data());
  for (std::size_t at = 0; at + sizeof(ctf::PacketHead) <= file.size();) {
    auto head = base::load<ctf::PacketHead>(bytes + at);
    const std::size_t size = std::clamp<std::size_t>(head.size(), sizeof head, file.size() - at);
    head.body_checksum = ctf::checksum({bytes + at + sizeof head, size - sizeof head});
    head.head_checksum = ctf::head_checksum_of(head);
    base::store(bytes + at, head);
    at += size;
  }
}

void seal_blocks(std::string& file) {
  constexpr std::size_t kHead = 12;
  auto* const bytes = reinterpret_cast<std::byte*>(file.data());
  for (std::size_t at = 0; at + kHead <= file.size();) {
    const std::size_t size =
        std::min<std::size_t>(base::load<std::uint32_t>(bytes + at), file.size() - at - kHead);
    base::store(bytes + at + 4, ctf::checksum({bytes + at + kHead, size}));
    at += kHead + size;
  }
}

void seal_lines(std::string& file) {
  constexpr std::size_t kPrefix = 17;
  std::istringstream lines(std::exchange(file, ""));
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, kPrefix);
    file += fmt::format("{:016x} {}\n", ctf::checksum(base::bytes_of(line)), line);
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

// Each section's kind, and then in turn its summary and its body before compression.
std::pair<std::vector<packed::SectionKind>, std::vector<std::string>> parts_of_packed(
    const std::string& file) {
  std::vector<packed::SectionKind> kinds;
  std::vector<std::string> parts;
  packed::Unread in(base::bytes_of(file).subspan(sizeof(packed::Start)));
  while (in.size() > sizeof(packed::Tail)) {
    const auto head = base::load<packed::SectionHead>(in.bytes(sizeof(packed::SectionHead)).data());
    kinds.push_back(head.kind);
    parts.emplace_back(base::text_of(in.bytes(head.summary_size)));
    parts.emplace_back();
    if (head.body_size != 0)
      parts.back() = base::text_of(packed::decompress(in.bytes(head.body_size)).view());
  }
  return {kinds, parts};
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
    edits.apply(std::next(files.begin(), static_cast<int>((place >> 24) % files.size()))->second,
                place, bytes);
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

void read_edited_packed(ByteView input) {
  static const std::array files{contents_of(kStoredPacked), contents_of(kStoredOutlined)};
  static const std::array parts_of_files{parts_of_packed(files[0]), parts_of_packed(files[1])};
  const Edits edits(input);
  const std::size_t chosen = (edits.flags & kOutlined) != 0 ? 1 : 0;
  const std::string& stored = files.at(chosen);
  std::string file = stored;
  if ((edits.flags & kKeepChecksumsWrong) != 0) {
    for (const auto& [place, bytes] : edits.list) edits.apply(file, place, bytes);
  } else {
    auto [kinds, parts] = parts_of_files.at(chosen);
    for (const auto& [place, bytes] : edits.list)
      edits.apply(parts[(place >> 24) % parts.size()], place, bytes);
    file.resize(sizeof(packed::Start));
    auto tail = base::load<packed::Tail>(base::bytes_of(stored).last(sizeof(packed::Tail)).data());
    for (std::size_t at = 0; at < kinds.size(); ++at) {
      packed::Section section{kinds[at]};
      section.summary.append(parts[2 * at]);
      packed::Body body;
      body.bytes.append(parts[2 * at + 1]);
      if (body.bytes.size() != 0) packed::compress(body, section.body);
      const packed::SectionHead head = packed::head_of(section, 1);
      tail.index_offset = file.size();
      file.append(base::text_of(std::as_bytes(std::span(&head, 1))));
      file.append(section.summary.text()).append(section.body.text());
    }
    // The index has the offsets of the stored file, which only the first block is sure to keep.
    if ((edits.flags & kDrain) != 0) file.append(base::text_of(std::as_bytes(std::span(&tail, 1))));
  }
  std::ofstream(scratch_path("packed")) << file;
  if (chosen == 0) return read_as_the_commands_do(scratch_path("packed"), edits.flags);
  // Its many records are alike, and a selection makes the reader use the outline.
  const Selection some{.events = (edits.flags & kSave) != 0 ? "job" : "", .since = "-20us"};
  for (const Record& record : Reader::open(scratch_path("packed").string(), some)) (void)record;
}

}  // namespace lookback::fuzz
