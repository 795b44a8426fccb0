#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>
#include <optional>

#include "base/descriptor.hpp"

namespace lookback::symbols {

struct ElfSymbol {
  GElf_Sym entry;
  const char* name;  // lasts as long as its file
};

// An ELF file, opened through libelf. A rebuild may overwrite the file at any time, which would
// raise SIGBUS if it were mapped, so it is read instead. Call finish_reading() to learn whether it
// changed while it was being read.
class ElfFile {
 public:
  // Null unless `path` is a regular ELF file that can be read.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  // The library that the kernel maps into every process.
  static std::unique_ptr<ElfFile> open_vdso();

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] int descriptor() const { return fd_.get(); }
  [[nodiscard]] const struct stat& status() const { return status_; }
  // Returns the build id in hexadecimal, or an empty string if the file has none.
  [[nodiscard]] std::string build_id() const;
  // The loader's path. Empty for a program that is linked statically.
  [[nodiscard]] std::string interpreter() const;
  // Returns null if the file has no section of that name.
  [[nodiscard]] Elf_Scn* section(std::string_view name) const;
  // Whether the address is in a procedure linkage table.
  [[nodiscard]] bool is_in_stubs(std::uint64_t address) const;
  // Returns every named symbol in the static and the dynamic table, including undefined ones.
  [[nodiscard]] std::vector<ElfSymbol> named_symbols() const;

  // Where in the file that address is loaded from, if it is in a segment with these PF_ flags.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address,
                                                       std::uint32_t flags = 0) const;
  // Returns up to `size` bytes of what is loaded at that address. It needs the descriptor.
  [[nodiscard]] std::vector<std::byte> bytes_at(std::uint64_t address, std::size_t size) const;

  // Makes compressed sections readable by libdw. If one stays packed, it returns the end of the
  // sentence "They are compressed with ...", and otherwise an empty string.
  std::string unpack_sections();

  // Closes the descriptor, and keeps what was read. Returns false if the file was rewritten
  // meanwhile.
  bool finish_reading();

 private:
  bool unpack_zstd(Elf_Scn* section, std::size_t size);

  base::Descriptor fd_;
  struct stat status_ {};
  std::vector<char> image_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> unpacked_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

std::string hex_of(ByteView bytes);

}  // namespace lookback::symbols
