// Finds the separate debug file of a program or library. Nothing is downloaded.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "symbols/elf_file.hpp"
#include "symbols/notes.hpp"

namespace lookback::symbols {

// Looks where gdb and perf do, on this machine and among the files that process `pid` sees. Null if
// there is none. One that belongs to another build is passed over, with a note.
std::unique_ptr<ElfFile> open_debug_file(const ElfFile& file, const std::string& path,
                                         std::uint32_t pid, Notes& notes);

}  // namespace lookback::symbols
