// Turns the addresses in the `caller` and `stack` contexts, and in evidence, into a record's stack.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "buffer/buffer.hpp"
#include "model/stacks.hpp"
#include "symbols/loaded_modules.hpp"

namespace lookback::buffer {

class CodeNames {
 public:
  // Without a buffer it names nothing.
  CodeNames() = default;
  // Without a pool, each stack lasts only as long as its record.
  CodeNames(const Buffer& buffer, model::StackPool* pool) : buffer_(&buffer), pool_(pool) {}

  // Takes the stored values of one of those contexts and of ring::kModulesContext, which follows
  // it. Null if not even the first address is in a known module.
  const Stack* stack_of(ByteView addresses, ByteView modules, model::PassingStack& room);
  // Takes the return addresses of a stack that the profile library has walked, and the offsets of
  // their modules' entries. Code outside those, as from a JIT compiler, is one frame "[unknown]".
  const Stack* walked_stack_of(ByteView addresses, ByteView modules, model::PassingStack& room);
  // These are empty where there is no name. A function is the program's own around a return
  // address.
  [[nodiscard]] std::string variable_at(std::uint64_t address, ByteView modules) const;
  [[nodiscard]] std::string_view function_at(std::uint64_t address, ByteView modules) const;

  struct Place {
    std::uint64_t address = 0;
    std::vector<const Frame*> frames{};
  };
  // Of a compiled-in block. `module` is the format of its type: see <lookback/detail/code.hpp>.
  [[nodiscard]] Place block_at(std::string_view module, std::uint64_t offset) const;

 private:
  struct Named {
    std::vector<const Frame*> frames;
    bool truncated = false;
    const Stack* pooled = nullptr;
  };

  using LookUp = Named (CodeNames::*)(ByteView addresses, ByteView modules) const;

  const Stack* remembered(LookUp find, ByteView addresses, ByteView modules,
                          model::PassingStack& room);
  [[nodiscard]] Named look_up(ByteView addresses, ByteView modules) const;
  [[nodiscard]] Named look_up_walked(ByteView addresses, ByteView modules) const;
  // The caller holds the lock of the shared modules.
  [[nodiscard]] symbols::LoadedModules load(ByteView offsets) const;

  const Buffer* buffer_ = nullptr;
  model::StackPool* pool_ = nullptr;
  std::unordered_map<std::string, Named> known_;  // by both values
  std::string key_;
};

}  // namespace lookback::buffer
