// Finds the instructions at which a function is entered and left.
//
// The kernel's return probes replace a function's return address. An exception that passes it, a
// fiber that is suspended in it or a runtime that moves its stack then ends the program, and
// nothing tells beforehand that none will. So each way out of the function gets a plain probe, and
// the stack is never touched. That takes decoding all of the function, and one that doesn't decode
// cleanly is refused: a breakpoint in the middle of an instruction would change the program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sources/probes/probed_file.hpp"

namespace lookback::sources {

struct FunctionCode {
  // Whether one call may pass a probe at that address, in its prologue, several times.
  [[nodiscard]] bool loops_to(std::uint64_t address) const { return first_target <= address; }

  struct Exit {
    std::uint64_t address;
    bool is_tail_call;     // it jumps to another function, which returns in its place
    std::string target{};  // of a tail call, if it is known
  };

  std::vector<Exit> exits{};
  // The function's first instruction that changes anything.
  std::uint64_t entry = 0;
  // A probe costs less on an instruction that the kernel can carry out for the thread. This is the
  // first that every call comes to, or else `entry`. Arguments may have been overwritten by then.
  std::uint64_t cheap_entry = 0;
  std::uint64_t start = 0;
  std::uint64_t first_target = UINT64_MAX;  // the earliest from `start` on that it jumps to
};

// Throws Error, with a cause that can follow "F can't be probed: ".
FunctionCode read_function(ProbedFile& file, std::uint64_t start);

// The jumps by which longjmp, or a function like it that starts there, arrives.
std::vector<std::uint64_t> landings_of(ProbedFile& file, std::uint64_t start);

}  // namespace lookback::sources
