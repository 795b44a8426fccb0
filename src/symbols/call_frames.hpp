// One step of unwinding: from a function's registers to its caller's, using the module's call frame
// information in .eh_frame or .debug_frame.
//
// For each address, those tables give DWARF expressions that compute the frame's address and say
// where the caller's registers were saved. libdw parses the tables, and this code evaluates the
// expressions against a copy of the stack. The step fails if it needs memory beyond the copy. The
// rule for each address is cached, because a profile asks about the same few addresses again and
// again.
#pragma once

#include <elfutils/libdw.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "symbols/elf_file.hpp"

namespace lookback::symbols {

// Above these bits, aarch64 signs return addresses.
inline constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 48) - 1;

// A thread's registers, indexed by their DWARF numbers.
struct Registers {
#if defined(__aarch64__)
  static constexpr std::size_t kCount = 32;
  static constexpr std::size_t kFramePointer = 29;
  static constexpr std::size_t kStackPointer = 31;
#else
  static constexpr std::size_t kCount = 17;
  static constexpr std::size_t kFramePointer = 6;
  static constexpr std::size_t kStackPointer = 7;
#endif

  std::array<std::uint64_t, kCount> values{};
  std::uint64_t pc = 0;
};

// The top of a thread's stack, as it was when the registers were taken.
struct StackCopy {
  std::uint64_t start = 0;
  ByteView bytes{};
  // What the kernel found by following the frame pointer from those registers, innermost first. It
  // reaches beyond `bytes`, and is nonsense wherever the code keeps no frame pointer.
  std::span<const std::uint64_t> return_addresses{};

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
};

enum class Step : std::uint8_t {
  caller,       // pc is a return address
  interrupted,  // pc is where a signal came
  outermost,
  failed,
};

// The stack pointer from before the call is a register plus an offset.
struct FrameAddress {
  std::size_t base;
  std::int64_t offset;

  bool operator==(const FrameAddress&) const = default;
};

class CallFrames {
 public:
  // `file` and `debug` must outlive this object. `debug` supplies .debug_frame, and may be null.
  CallFrames(const ElfFile& file, Dwarf* debug);

  // Turns the registers at `address`, as the module was linked, into those of the caller.
  Step step(std::uint64_t address, const StackCopy& stack, Registers& registers);
  bool covers(std::uint64_t address) { return !rule_at(address).frame_address.empty(); }
  // Whether the frame pointer at `address` points at the caller's, with the return address above.
  bool keeps_frame_pointer_at(std::uint64_t address);
  // Nothing where the tables have no rule, or a more involved one.
  std::optional<FrameAddress> frame_address_at(std::uint64_t address);

 private:
  using Expression = std::vector<Dwarf_Op>;
  struct Rule {
    Expression frame_address;  // empty where the tables have nothing
    std::vector<std::pair<std::size_t, Expression>> saved;
    std::size_t return_register = 0;
    bool is_outermost = false;
    bool is_signal = false;
  };

  const Rule& rule_at(std::uint64_t address);
  static Rule rule_of(Dwarf_Frame* frame);

  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frame_;
  Dwarf_CFI* debug_frame_;
  std::unordered_map<std::uint64_t, Rule> rules_;
};

}  // namespace lookback::symbols
