// Walks the calling thread's stack, by the unwind tables and, where there are none, by the frame
// pointer. It is safe in a signal handler, and reads no word that isn't known to be mapped.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "profile/unwind_rules.hpp"
#include "ring/thread_slots.hpp"

namespace lookback::profile {

struct Registers {
  // Of the function that this is inlined into.
  [[gnu::always_inline]] static Registers here() noexcept {
    Registers now{};
#if defined(__x86_64__)
    asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                 : "=&r"(now.pc), "=m"(now.sp), "=m"(now.fp));
#else
    asm volatile("mov %2, x29; mov %1, sp; adr %0, ." : "=r"(now.pc), "=r"(now.sp), "=r"(now.fp));
#endif
    return now;
  }

  static Registers of(const ucontext_t& interrupted) noexcept;

  // After a call through a bad pointer the program counter is nowhere, and the caller's registers
  // are of more use. Otherwise these are returned.
  [[nodiscard]] Registers after_wild_call() const noexcept;

  std::uint64_t pc;
  std::uint64_t sp;
  std::uint64_t fp;
  std::uint64_t link;  // aarch64's x30, which is known only where a signal interrupted
};

// Memory that has been found readable. Anything else is asked about first, a page at a time.
class Readable {
 public:
  Readable() = default;
  // `sp` is in use, so the thread's own stack is mapped from there to its top.
  static Readable stack_from(std::uint64_t sp) noexcept;

  bool covers(std::uint64_t address, std::uint64_t size) noexcept {
    return (address >= start_ && address <= end_ && size <= end_ - address) || probe(address, size);
  }

 private:
  bool probe(std::uint64_t address, std::uint64_t size) noexcept;

  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
};

// The frames of this library are left out.
class Stack {
 public:
  Stack(const Registers& registers, Readable memory) noexcept;

  // Return addresses, innermost first. A last 0 says that there were more.
  [[nodiscard]] std::span<const std::uint64_t> addresses() const noexcept {
    return {addresses_, count_};
  }
  [[nodiscard]] std::span<const ring::EntryOffset> modules() const noexcept {
    return {modules_, module_count_};
  }
  void add_module(ring::EntryOffset module) noexcept;

  // Whether it passes through a wrapper, beyond the frames of this library that it starts with.
  [[nodiscard]] bool is_inside_wrapper() const noexcept { return is_inside_wrapper_; }
  [[nodiscard]] bool starts_in_library() const noexcept { return starts_in_library_; }

 private:
  static constexpr std::size_t kMaxFrames = 128;

  std::size_t count_ = 0;
  std::size_t module_count_ = 0;
  bool is_inside_wrapper_ = false;
  bool starts_in_library_ = false;
  std::uint64_t addresses_[kMaxFrames + 1];
  ring::EntryOffset modules_[24];
};

[[gnu::always_inline]] inline Stack stack_here() noexcept {
  const Registers registers = Registers::here();
  return {registers, Readable::stack_from(registers.sp)};
}

// Walks the stack, and stores what the walk read from the frame record at `base` upwards.
void learn_stack(std::uint64_t base, ring::KnownStack& stack) noexcept;

// Whether this function of the library has a frame further out, with its variables around
// `address`.
bool is_inside_frame(std::uint64_t address, std::uint64_t function) noexcept;

}  // namespace lookback::profile
