// One thread under ptrace. Any call may find it killed, and then does nothing.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "sources/branches/instructions.hpp"

#if defined(__x86_64__)
namespace lookback::sources {

class Tracee {
 public:
  static constexpr std::size_t kBreakpoints = 4;

  explicit Tracee(int tid) : tid_(tid) {}

  [[nodiscard]] int tid() const { return tid_; }

  // These need it stopped.

  [[nodiscard]] std::optional<Registers> registers() const;
  // As much as is mapped.
  ByteView read(std::uint64_t address, std::span<std::byte> room) const;
  [[nodiscard]] std::optional<std::uint64_t> read_word(std::uint64_t address) const;
  [[nodiscard]] int signal_code() const;
  // The thread that an event of fork, clone or exec is about.
  [[nodiscard]] int other_tid() const;
  // The address of the descriptor of its latest restartable sequence. 0 if there is none, and
  // before Linux 5.13.
  std::uint64_t active_sequence();
  // In the CPU's debug registers, so the program's code is never changed. False if it has none.
  bool break_at(std::span<const std::uint64_t> addresses);
  void resume(int request, int signal = 0) const;
  void detach(int signal = 0);

  // Call it when the thread may have registered another area for restartable sequences.
  void forget_sequence_area() { sequence_area_.reset(); }

  // These don't.

  void interrupt() const;
  [[nodiscard]] bool has_handler_for(int signal) const;
  [[nodiscard]] bool has_trap_pending() const;
  // Each ptrace stop is one of them.
  [[nodiscard]] std::uint64_t times_asleep() const;

 private:
  int tid_;
  std::array<std::uint64_t, kBreakpoints> addresses_{};
  std::uint64_t enabled_ = 0;
  std::optional<std::uint64_t> sequence_area_;
};

}  // namespace lookback::sources
#endif
