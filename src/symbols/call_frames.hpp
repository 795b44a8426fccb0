// One step of unwinding, from a module's call frame information. libdw parses the tables; its
// answer for each address is kept, because a profile asks about the same few again and again.
#pragma once

#include <elfutils/libdw.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "symbols/elf_file.hpp"

namespace lookback::symbols {

// By their DWARF numbers.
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

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
};

enum class Step : std::uint8_t {
  caller,       // pc is a return address
  interrupted,  // pc is where a signal came
  outermost,
  failed,
};

class CallFrames {
 public:
  // Both must outlive it. `debug`, for .debug_frame, may be null.
  CallFrames(const ElfFile& file, Dwarf* debug);

  // Turns the registers at `address`, as the module was linked, into those of the caller.
  Step step(std::uint64_t address, const StackCopy& stack, Registers& registers);
  bool covers(std::uint64_t address) { return !rule_at(address).frame_address.empty(); }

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

// For generated code, which has no tables but by convention keeps a frame pointer.
Step step_by_frame_pointer(const StackCopy& stack, Registers& registers);

}  // namespace lookback::symbols
