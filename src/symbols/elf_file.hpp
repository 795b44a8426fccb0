#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "os/descriptor.hpp"

namespace lookback::symbols {

struct ElfSymbol {
  GElf_Sym entry;
  const char* name;  // lasts as long as its file
};

// An ELF file that is read and never mapped, so that overwriting it raises no SIGBUS here.
class ElfFile {
 public:
  // Null unless `path` is a regular ELF file that can be read.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  // The library that the kernel maps into every process.
  static std::unique_ptr<ElfFile> open_vdso();

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] const struct stat& status() const { return status_; }
  // In hexadecimal; empty if it has none.
  [[nodiscard]] std::string build_id() const;
  // Null if it has none of that name.
  [[nodiscard]] Elf_Scn* section(std::string_view name) const;
  // All that have a name, in both tables, and the undefined ones too.
  [[nodiscard]] std::vector<ElfSymbol> named_symbols() const;

  // Its separate debug file, on this machine. One with another build id is passed over.
  [[nodiscard]] std::unique_ptr<ElfFile> open_debug_file(const std::string& own_path) const;

  // Gives up the descriptor; what was read stays. False if the file was rewritten meanwhile.
  bool finish_reading();

 private:
  os::Descriptor fd_;
  struct stat status_ {};
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

std::string hex_of(ByteView bytes);

}  // namespace lookback::symbols
