// Lets a stepped thread through restartable sequences (rseq(2)), as tcmalloc and librseq use them.
//
// The kernel aborts such a sequence whenever its thread is stopped inside, so a thread that stops
// at each branch would retry it for ever. The first stop inside a sequence shows where it is, at
// the cost of one abort, which the program must expect anyway. From then on the thread runs through
// it without a stop, to a breakpoint on each way out.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sources/branches/tracee.hpp"

#if defined(__x86_64__)
namespace lookback::sources {

// Those of one process.
class RestartableSequences {
 public:
  // The ways out of the sequence that the thread is in, or that it will enter on its way to
  // `line_end`, with the commit and the abort first. Empty if there is no such sequence.
  std::vector<std::uint64_t> exits_ahead(Tracee& tracee, const Registers& registers,
                                         std::uint64_t line_end);

 private:
  std::map<std::uint64_t, std::uint64_t> descriptors_;  // their addresses, by the sequence's start
};

}  // namespace lookback::sources
#endif
