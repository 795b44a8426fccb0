// What the stepping process tells the process that started it, in the words of the kernel's
// tracers.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "sources/perf/perf_messages.hpp"
#include "symbols/address_space.hpp"

namespace lookback::sources {

class StepLog {
 public:
  struct Thread {
    int pid;
    int tid;
  };

  void add_branch(Thread thread, const PerfBranch& branch);
  void add_mapping(Thread thread, const symbols::Mapping& mapping);
  // With `by_exec`, the mappings so far are void.
  void add_name(Thread thread, std::string_view name, bool by_exec);
  void add_sleep(Thread thread, std::int64_t since);
  void add_exit(Thread thread);
  // A sentence for the user. The same one again is left out.
  void add_note(std::string_view text);

  [[nodiscard]] ByteView bytes() const { return bytes_.bytes(); }
  void clear() { bytes_.clear(); }

  static void decode(ByteView bytes, std::vector<PerfMessage>& messages,
                     std::vector<std::string>& notes);

 private:
  struct Entry;
  void add(Entry entry, std::string_view text = {});

  base::ByteBuffer bytes_;
  std::set<std::string> notes_;
};

}  // namespace lookback::sources
