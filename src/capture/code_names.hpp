// Turns the addresses of the `caller` and `stack` contexts into a record's stack.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "capture/buffer.hpp"

namespace lookback::capture {

class CodeNames {
 public:
  // Without a buffer it names nothing.
  CodeNames() = default;
  explicit CodeNames(const Buffer& buffer) : buffer_(&buffer) {}

  // Takes the stored values of one of those contexts and of ring::kModulesContext, which follows
  // it. Null if not even the first address is in a known module.
  const Stack* stack_of(ByteView addresses, ByteView modules);

  struct Place {
    std::uint64_t address = 0;
    std::vector<const Frame*> frames{};
  };
  // Of a compiled-in block. `module` is the format of its type: see <lookback/detail/code.hpp>.
  [[nodiscard]] Place block_at(std::string_view module, std::uint64_t offset) const;

 private:
  [[nodiscard]] const Stack* look_up(ByteView addresses, ByteView modules) const;

  const Buffer* buffer_ = nullptr;
  std::unordered_map<std::string, const Stack*> known_;  // by both values
  std::string key_;
};

}  // namespace lookback::capture
