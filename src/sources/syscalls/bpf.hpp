// Maps, and programs of a few dozen instructions, for the kernel's BPF machine.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

#include "base/descriptor.hpp"

namespace lookback::sources::bpf {

// Its keys have 32 bits. Throws Error.
base::Descriptor make_map(bpf_map_type type, std::uint32_t value_size, std::uint32_t entries);
void set_entry(const base::Descriptor& map, std::uint32_t key, const void* value,
               std::uint64_t how = BPF_ANY);

// R1 to R5 are a helper's arguments and R0 its result. R6 to R9 outlast a call.
// NOLINTNEXTLINE(readability-identifier-naming): as the kernel's documentation has them
enum Register : std::uint8_t { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, kFrame };

class Program {
 public:
  using Jump = std::size_t;

  void set(Register to, std::int32_t value) { add(BPF_ALU64 | BPF_MOV | BPF_K, to, R0, 0, value); }
  void set_low_half(Register to, std::int32_t value) {
    add(BPF_ALU | BPF_MOV | BPF_K, to, R0, 0, value);
  }
  void copy(Register to, Register from, std::int32_t plus = 0);
  // `size` is BPF_W or BPF_DW.
  void load(int size, Register to, Register base, std::size_t offset);
  void store(int size, Register base, int offset, Register from);
  void store_number(int size, Register base, int offset, std::int32_t value);
  void set_map(Register to, const base::Descriptor& map);
  void call(bpf_func_id helper) { add(BPF_JMP | BPF_CALL, R0, R0, 0, helper); }
  // Leaves a pointer to the entry in R0, or 0.
  void look_up(const base::Descriptor& map, Register key);
  void bit_and(Register value, std::int32_t mask) {
    add(BPF_ALU64 | BPF_AND | BPF_K, value, R0, 0, mask);
  }

  // `test` is one such as BPF_JEQ. The jump leads to where land() is called for it.
  [[nodiscard]] Jump jump_if(Register value, int test, std::int32_t other);
  void land(Jump jump);
  void leave_if(Register value, int test, std::int32_t other) {
    leaving_.push_back(jump_if(value, test, other));
  }

  // For a tracepoint, whose perf events it leaves to fire as usual. Throws Error.
  base::Descriptor finish();

 private:
  void add(int code, Register to, Register from, int offset, std::int32_t value);

  std::vector<bpf_insn> code_;
  std::vector<Jump> leaving_;
};

}  // namespace lookback::sources::bpf
