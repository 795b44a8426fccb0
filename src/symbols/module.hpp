// A module is a program or a shared library. This file names the addresses in one.
//
// The file at a module's path may have been rebuilt or deleted since the process mapped it, and
// names from the wrong file would mislead. So a file is used only if it has the build id that was
// mapped or, without a build id, if it has not changed since. Otherwise addresses are named by
// module and offset. A file's symbols, DWARF and unwind tables are read at first use, and the
// frames for each address are cached.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <lookback/stack.hpp>

#include "symbols/call_frames.hpp"
#include "symbols/notes.hpp"
#include "symbols/symbol_table.hpp"

namespace lookback::symbols {

// Which file a process has mapped. Whatever is at `path` now may be another.
struct FileIdentity {
  std::string path{};
  std::string build_id{};   // in hexadecimal, where known
  std::uint64_t inode = 0;  // where known
  std::uint32_t pid = 0;    // whose view of the file system `path` is in
  std::chrono::system_clock::time_point mapped{};
};

// Opens the file that was mapped. Returns null if that same file can no longer be reached.
std::unique_ptr<ElfFile> open_same_file(const FileIdentity& identity);

// All addresses here are those at which the module was linked, not those at which it was loaded.
class Module {
 public:
  // Without `file`, every address is named by the module and its offset.
  Module(FileIdentity identity, std::unique_ptr<ElfFile> file, Notes& notes);
  ~Module();

  [[nodiscard]] const std::string& path() const { return identity_.path; }
  // Converts the file offset of an instruction to its address.
  std::uint64_t address_of(std::uint64_t file_offset);

  // Returns the interned frames of an address, innermost first. There is always at least one.
  std::span<const Frame* const> frames_at(std::uint64_t address);
  Step step(std::uint64_t address, const StackCopy& stack, Registers& registers);
  // Whether the unwind tables don't cover the address. Returns false if the file can't be read.
  bool lacks_tables_for(std::uint64_t address);
  // Whether the tables say that the frame pointer leads to the caller from there.
  bool keeps_frame_pointer_at(std::uint64_t address);
  // Returns the bytes of a few instructions from that address on, or none if they can't be read.
  ByteView code_at(std::uint64_t address);
  // Null if the file can't be read.
  const SymbolTable* symbols();

 private:
  struct Contents;
  Contents* contents();
  std::vector<const Frame*> look_up(std::uint64_t address);
  void note_what_is_missing(Contents& known, const std::string& function);

  FileIdentity identity_;
  Notes& notes_;
  std::unique_ptr<ElfFile> file_;  // until it is read
  bool is_read_ = false;
  std::unique_ptr<Contents> contents_;
  std::unordered_map<std::uint64_t, std::vector<const Frame*>> frames_;
  std::unordered_map<std::uint64_t, std::vector<std::byte>> code_;
};

// One Module for each file, however many processes map it.
class Modules {
 public:
  // Opens the file now, since it may soon be replaced or deleted, and reads it at its first use.
  Module& find(const FileIdentity& identity);

  Notes& notes() { return notes_; }

 private:
  Notes notes_;
  // The key is the path and the build id. For a file without a build id, it also has the inode and
  // the time of its last change.
  using Key = std::tuple<std::string, std::string, std::uint64_t, std::int64_t>;
  std::map<Key, std::unique_ptr<Module>> modules_;
};

}  // namespace lookback::symbols
