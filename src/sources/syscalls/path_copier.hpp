// Copies the paths and socket addresses that system calls are given.
//
// A tracepoint has only the pointers, and by the time that the recorder could read them the program
// has used that memory again. So three small BPF programs do it in the kernel: one copies at a
// call's entry, one tries again at its exit if the page was not yet in memory, and one adds each
// new thread and child to the set of those that are traced. The kernel removes them when the
// recorder ends, in whatever way.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sources/perf/kernel_tracer.hpp"

namespace lookback::sources {

class PathCopier {
 public:
  struct Copy {
    std::size_t place;  // of the argument
    ByteView bytes;
  };

  // The copies come to `tap`, in the feed of that number, just before the call's entry or exit.
  // Throws Error if BPF is not allowed.
  PathCopier(KernelTracer& tracer, Tap& tap, int feed_number,
             const std::function<bool(std::int64_t number)>& is_traced);

  // As the outermost pid namespace numbers it.
  void add_thread(std::uint32_t kernel_tid) const;
  // Nothing if it is a tracepoint's record.
  static std::optional<Copy> copy_in(ByteView raw);

 private:
  void copy_at_entry(const TraceFormat& entry);
  void retry_at_exit(const TraceFormat& exit);
  void follow_forks(const TraceFormat& fork);
  void attach(const TraceFormat& tracepoint, const base::Descriptor& program);

  base::Descriptor threads_;  // by tid: an argument that is yet to be copied
  base::Descriptor calls_;    // by number: which arguments to copy
  base::Descriptor room_;
  base::Descriptor rings_;
  std::vector<base::Descriptor> attached_;
};

// Why the kernel refuses such programs, or nothing.
std::optional<std::string> refusal_of_bpf();

}  // namespace lookback::sources
