// Programs and libraries, and the names of the addresses in them.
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

// Null if that very file can't be reached any more.
std::unique_ptr<ElfFile> open_same_file(const FileIdentity& identity);

// Addresses are as the module was linked.
class Module {
 public:
  // Without `file`, every address is named by the module and its offset.
  Module(FileIdentity identity, std::unique_ptr<ElfFile> file);
  ~Module();

  [[nodiscard]] const std::string& path() const { return identity_.path; }
  // Of code.
  std::uint64_t address_of(std::uint64_t file_offset);

  // Interned, innermost first, and never empty.
  std::span<const Frame* const> frames_at(std::uint64_t address);
  Step step(std::uint64_t address, const StackCopy& stack, Registers& registers);
  // False too if the file can't be read.
  bool lacks_tables_for(std::uint64_t address);
  // Null if the file can't be read.
  const SymbolTable* symbols();

 private:
  struct Contents;
  Contents* contents();
  std::vector<const Frame*> look_up(std::uint64_t address);

  FileIdentity identity_;
  std::unique_ptr<ElfFile> file_;  // until it is read
  bool is_read_ = false;
  std::unique_ptr<Contents> contents_;
  std::unordered_map<std::uint64_t, std::vector<const Frame*>> frames_;
};

// One Module for each file, however many processes map it.
class Modules {
 public:
  // Opens the file now, since it may soon be replaced or deleted, and reads it at its first use.
  Module& find(const FileIdentity& identity);

 private:
  // Path, build id and, for a file without one, its inode and when that last changed.
  using Key = std::tuple<std::string, std::string, std::uint64_t, std::int64_t>;
  std::map<Key, std::unique_ptr<Module>> modules_;
};

}  // namespace lookback::symbols
