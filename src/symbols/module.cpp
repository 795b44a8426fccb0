#include "symbols/module.hpp"

#include <gelf.h>

#include <fmt/format.h>

#include "symbols/debug_files.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/names.hpp"

namespace lookback::symbols {
namespace {

// Recording a long build meets more files than a process may keep open. Files beyond this number
// are opened at first use instead.
constexpr std::size_t kMaxFilesHeldOpen = 400;

std::chrono::nanoseconds change_time(const ElfFile& file) {
  const timespec& time = file.status().st_ctim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_same_file(const ElfFile& file, const FileIdentity& identity) {
  if (!identity.build_id.empty()) return file.build_id() == identity.build_id;
  // The inode alone is not enough, because a file that is written anew often gets its old inode
  // number again.
  return (identity.inode == 0 || file.status().st_ino == identity.inode) &&
         change_time(file) <= identity.mapped.time_since_epoch();
}

// Returns the executable segments. Each is extended back to the start of its first page, where its
// mapping starts.
Ranges<std::uint64_t> segments_of(const ElfFile& file) {
  Ranges<std::uint64_t> segments;
  GElf_Phdr header;
  for (int at = 0; gelf_getphdr(file.elf(), at, &header) != nullptr; ++at) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    const std::uint64_t lead = header.p_offset % static_cast<std::uint64_t>(::getpagesize());
    segments.add(header.p_offset - lead, header.p_offset + header.p_filesz, header.p_vaddr - lead);
  }
  segments.sort();
  return segments;
}

const ElfFile& unpacked(ElfFile& file, const std::string& path, Notes& notes) {
  if (const std::string method = file.unpack_sections(); !method.empty()) {
    notes.add(fmt::format("{} gives no files and lines: its debug sections are compressed with {}",
                          path, method));
  }
  return file;
}

}  // namespace

std::unique_ptr<ElfFile> open_same_file(const FileIdentity& identity) {
  if (identity.path == "[vdso]") return ElfFile::open_vdso();
  const std::string process = fmt::format("/proc/{}/", identity.pid);
  const std::string its_view = process + (identity.path.starts_with('/') ? "root" : "cwd/");
  for (const std::string& path : {identity.path, its_view + identity.path}) {
    if (auto file = ElfFile::open(path); file && is_same_file(*file, identity)) return file;
  }
  // A running program's own file can be opened through /proc even after it was deleted.
  auto file = ElfFile::open(process + "exe");
  const bool is_same = file && (identity.build_id.empty() ? file->status().st_ino == identity.inode
                                                          : file->build_id() == identity.build_id);
  return is_same ? std::move(file) : nullptr;
}

struct Module::Contents {
  Contents(std::unique_ptr<ElfFile> opened, const FileIdentity& identity, Notes& notes)
      : file(std::move(opened)),
        debug_file(file->section(".debug_info")
                       ? nullptr
                       : open_debug_file(*file, identity.path, identity.pid, notes)),
        segments(segments_of(*file)),
        symbols(*file, debug_file.get()),
        debug_info(unpacked(debug_file ? *debug_file : *file, identity.path, notes)),
        call_frames(*file, debug_info.dwarf()) {}

  std::unique_ptr<ElfFile> file;
  std::unique_ptr<ElfFile> debug_file;
  Ranges<std::uint64_t> segments;  // from offsets in the file to the address of each
  SymbolTable symbols;
  DebugInfo debug_info;
  CallFrames call_frames;
};

Module::Module(FileIdentity identity, std::unique_ptr<ElfFile> file, Notes& notes)
    : identity_(std::move(identity)), notes_(notes), file_(std::move(file)) {}

Module::~Module() = default;

Module::Contents* Module::contents() {
  if (std::exchange(is_read_, true)) return contents_.get();
  if (!file_) file_ = open_same_file(identity_);
  const auto note_loss = [&] {
    notes_.add(fmt::format(
        "{} was replaced or deleted, or can't be read, so its functions have no names", path()));
  };
  if (!file_) {
    note_loss();
    return nullptr;
  }
  identity_.build_id = file_->build_id();
  contents_ = std::make_unique<Contents>(std::move(file_), identity_, notes_);
  if (!contents_->file->finish_reading() ||
      (contents_->debug_file && !contents_->debug_file->finish_reading())) {
    contents_.reset();
    note_loss();
  }
  return contents_.get();
}

std::uint64_t Module::address_of(std::uint64_t file_offset) {
  const Contents* const known = contents();
  const auto* const segment = known != nullptr ? known->segments.find(file_offset) : nullptr;
  return segment != nullptr ? segment->value + (file_offset - segment->start) : file_offset;
}

std::span<const Frame* const> Module::frames_at(std::uint64_t address) {
  std::vector<const Frame*>& frames = frames_[address];
  if (frames.empty()) frames = look_up(address);
  return frames;
}

std::vector<const Frame*> Module::look_up(std::uint64_t address) {
  Contents* const known = contents();
  std::vector<Place> places;
  if (known != nullptr) places = known->debug_info.places_at(address);
  if (places.empty()) places.emplace_back();
  std::uint64_t start = address;
  if (known != nullptr) {
    // The symbol's name is preferred, so that a function has the same name with and without DWARF.
    std::string symbol = known->symbols.function_at(address);
    if (!symbol.empty()) places.back().function = std::move(symbol);
    if (known->call_frames.covers(address)) start = known->symbols.start_of_function(address);
    note_what_is_missing(*known, places.back().function);
  }

  std::vector<const Frame*> frames;
  for (Place& place : places) {
    if (place.function.empty()) place.function = fmt::format("{}+{:#x}", base_name(path()), start);
    frames.push_back(&intern(Frame{.function = place.function,
                                   .file = place.file,
                                   .line = place.line,
                                   .module = path(),
                                   .build_id = identity_.build_id,
                                   .offset = address,
                                   .inlined = &place != &places.back()}));
  }
  return frames;
}

void Module::note_what_is_missing(Contents& known, const std::string& function) {
  if (known.debug_info.lacks_split_unit()) {
    notes_.add(
        fmt::format("{} gives no inlined functions where its .dwo files are missing, compressed "
                    "with zstd or packed into a .dwp file",
                    path()));
  }
  if (function.empty() && known.file->section(".gnu_debugdata") != nullptr) {
    notes_.add(fmt::format(
        "{} keeps names in .gnu_debugdata, which is not read: install its debug package", path()));
  }
  if (stays_mangled(function)) {
    notes_.add("Rust's names stay mangled, because this build of Lookback has no libiberty");
  }
}

Step Module::step(std::uint64_t address, const StackCopy& stack, Registers& registers) {
  Contents* const known = contents();
  return known != nullptr ? known->call_frames.step(address, stack, registers) : Step::failed;
}

bool Module::lacks_tables_for(std::uint64_t address) {
  Contents* const known = contents();
  return known != nullptr && !known->call_frames.covers(address);
}

bool Module::keeps_frame_pointer_at(std::uint64_t address) {
  Contents* const known = contents();
  return known != nullptr && known->call_frames.keeps_frame_pointer_at(address);
}

// Few modules ever need their code read, so the file is opened again for it.
ByteView Module::code_at(std::uint64_t address) {
  constexpr std::size_t kSize = 32;
  const auto [entry, is_new] = code_.try_emplace(address);
  if (const auto file = is_new ? open_same_file(identity_) : nullptr) {
    entry->second = file->bytes_at(address, kSize);
  }
  return entry->second;
}

const SymbolTable* Module::symbols() {
  const Contents* const known = contents();
  return known != nullptr ? &known->symbols : nullptr;
}

Module& Modules::find(const FileIdentity& identity) {
  Key key{identity.path, identity.build_id, 0, 0};
  if (!identity.build_id.empty()) {
    if (const auto known = modules_.find(key); known != modules_.end()) return *known->second;
  }
  std::unique_ptr<ElfFile> file = open_same_file(identity);
  if (identity.build_id.empty() && file) {
    const std::string build_id = file->build_id();
    key = !build_id.empty()
              ? Key{identity.path, build_id, 0, 0}
              : Key{identity.path, "", file->status().st_ino, change_time(*file).count()};
  }
  if (modules_.size() > kMaxFilesHeldOpen) file.reset();
  std::unique_ptr<Module>& module = modules_[key];
  if (!module) module = std::make_unique<Module>(identity, std::move(file), notes_);
  return *module;
}

}  // namespace lookback::symbols
