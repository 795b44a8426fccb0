#include "symbols/module.hpp"

#include <gelf.h>

#include <fmt/format.h>

#include "symbols/debug_info.hpp"
#include "symbols/names.hpp"

namespace lookback::symbols {
namespace {

// A long build maps more files than a process may keep open. Those beyond are opened at first use.
constexpr std::size_t kMaxFilesHeldOpen = 400;

std::chrono::nanoseconds change_time(const ElfFile& file) {
  const timespec& time = file.status().st_ctim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_same_file(const ElfFile& file, const FileIdentity& identity) {
  if (!identity.build_id.empty()) return file.build_id() == identity.build_id;
  // A file that is written anew often gets its old inode number again.
  return (identity.inode == 0 || file.status().st_ino == identity.inode) &&
         change_time(file) <= identity.mapped.time_since_epoch();
}

// Only those with code. Each is widened to its first page, where its mapping starts.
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

}  // namespace

std::unique_ptr<ElfFile> open_same_file(const FileIdentity& identity) {
  if (identity.path == "[vdso]") return ElfFile::open_vdso();
  const std::string process = fmt::format("/proc/{}/", identity.pid);
  const std::string its_view = process + (identity.path.starts_with('/') ? "root" : "cwd/");
  for (const std::string& path : {identity.path, its_view + identity.path}) {
    if (auto file = ElfFile::open(path); file && is_same_file(*file, identity)) return file;
  }
  // A running program keeps its own file, deleted or not.
  auto file = ElfFile::open(process + "exe");
  const bool is_same = file && (identity.build_id.empty() ? file->status().st_ino == identity.inode
                                                          : file->build_id() == identity.build_id);
  return is_same ? std::move(file) : nullptr;
}

struct Module::Contents {
  Contents(std::unique_ptr<ElfFile> opened, const std::string& path)
      : file(std::move(opened)),
        debug_file(file->section(".debug_info") ? nullptr : file->open_debug_file(path)),
        segments(segments_of(*file)),
        symbols(*file, debug_file.get()),
        debug_info(debug_file ? *debug_file : *file),
        call_frames(*file, debug_info.dwarf()) {}

  std::unique_ptr<ElfFile> file;
  std::unique_ptr<ElfFile> debug_file;
  Ranges<std::uint64_t> segments;  // from offsets in the file to the address of each
  SymbolTable symbols;
  DebugInfo debug_info;
  CallFrames call_frames;
};

Module::Module(FileIdentity identity, std::unique_ptr<ElfFile> file)
    : identity_(std::move(identity)), file_(std::move(file)) {}

Module::~Module() = default;

Module::Contents* Module::contents() {
  if (std::exchange(is_read_, true)) return contents_.get();
  if (!file_) file_ = open_same_file(identity_);
  if (!file_) return nullptr;
  identity_.build_id = file_->build_id();
  contents_ = std::make_unique<Contents>(std::move(file_), identity_.path);
  if (!contents_->file->finish_reading() ||
      (contents_->debug_file && !contents_->debug_file->finish_reading())) {
    contents_.reset();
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
    // So that a function has the same name with and without DWARF.
    std::string symbol = known->symbols.function_at(address);
    if (!symbol.empty()) places.back().function = std::move(symbol);
    if (known->call_frames.covers(address)) start = known->symbols.start_of_function(address);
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

Step Module::step(std::uint64_t address, const StackCopy& stack, Registers& registers) {
  Contents* const known = contents();
  return known != nullptr ? known->call_frames.step(address, stack, registers) : Step::failed;
}

bool Module::lacks_tables_for(std::uint64_t address) {
  Contents* const known = contents();
  return known != nullptr && !known->call_frames.covers(address);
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
    key = {identity.path, "", file->status().st_ino, change_time(*file).count()};
  }
  if (modules_.size() > kMaxFilesHeldOpen) file.reset();
  std::unique_ptr<Module>& module = modules_[key];
  if (!module) module = std::make_unique<Module>(identity, std::move(file));
  return *module;
}

}  // namespace lookback::symbols
