// The USDT probes that <sys/sdt.h> describes in a file's notes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/probes/uprobes.hpp"

namespace lookback::sources {

struct UsdtNote {
  std::string name;  // "provider:name"
  std::uint64_t address;
  std::uint64_t semaphore;             // 0 if it has none
  std::vector<std::string> arguments;  // each is "SIZE@OPERAND", with a minus if it is signed
};

std::vector<UsdtNote> usdt_notes_in(const symbols::ElfFile& file);

// Its type, with no key.
Field type_of_argument(const std::string& argument);
// Nothing if the kernel can't fetch it.
std::optional<ProbeValue> value_of_argument(ProbedFile& file, const UsdtNote& note,
                                            std::size_t position);

}  // namespace lookback::sources
