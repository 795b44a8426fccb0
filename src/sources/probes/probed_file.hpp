// The files of a program, in which probes are looked for.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/data_source.hpp"
#include "symbols/call_frames.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/symbol_table.hpp"

namespace lookback::sources {

// A program or a library. It stays open, so a probe goes into this very file, whatever happens to
// its path. Everything but the file itself is read at first use.
class ProbedFile {
 public:
  ProbedFile(std::string path, std::unique_ptr<symbols::ElfFile> file, std::uint32_t pid,
             symbols::Notes& notes)
      : path_(std::move(path)), file_(std::move(file)), pid_(pid), notes_(notes) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const symbols::ElfFile& elf() const { return *file_; }
  // Whether it is one of the libraries of C and C++ themselves.
  [[nodiscard]] bool is_runtime() const;
  // "libz", "libz.so.1" and a whole path all name /usr/lib/libz.so.1.2.
  [[nodiscard]] bool is_named(std::string_view name) const;

  // The symbols of its code, from its debug file too.
  const std::vector<symbols::ElfSymbol>& functions();
  const symbols::SymbolTable& symbols();
  symbols::DebugInfo& debug_info();
  symbols::CallFrames& call_frames();

 private:
  symbols::ElfFile* debug_file();

  std::string path_;
  std::unique_ptr<symbols::ElfFile> file_;
  std::uint32_t pid_;
  symbols::Notes& notes_;
  std::optional<std::unique_ptr<symbols::ElfFile>> debug_file_;
  std::optional<std::vector<symbols::ElfSymbol>> functions_;
  std::optional<symbols::SymbolTable> symbols_;
  std::optional<symbols::DebugInfo> debug_info_;
  std::optional<symbols::CallFrames> call_frames_;
};

// One ProbedFile for each file, however many targets have it.
class ProbedFiles {
 public:
  explicit ProbedFiles(symbols::Notes& notes) : notes_(notes) {}

  // The program first, then its libraries: those that are loaded, or for a command those that the
  // loader is about to load.
  std::vector<ProbedFile*> of(const Target& target);
  // Null if it is no ELF file.
  ProbedFile* at(const std::string& path);
  // Those of `files` that have that name, or else the file at that path. Throws UsageError.
  std::vector<ProbedFile*> named(const std::string& name, const std::vector<ProbedFile*>& files);

 private:
  ProbedFile* add(const std::string& path, std::unique_ptr<symbols::ElfFile> file,
                  std::uint32_t pid);
  std::vector<ProbedFile*> of_process(std::uint32_t pid);

  symbols::Notes& notes_;
  std::map<std::pair<dev_t, ino_t>, ProbedFile> files_;
};

}  // namespace lookback::sources
