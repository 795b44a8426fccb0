// Counts calls and branches exactly.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/branch.hpp>

namespace lookback::analysis {

struct CallCount {
  std::string_view function;
  std::uint64_t calls = 0;
  // Of the calls whose entry and exit were both read. A recursion counts once in the total.
  Duration total{};
  Duration self{};
};

struct EdgeCount {
  std::string from;
  std::string to;
  BranchKind kind = BranchKind::unknown;
  std::uint64_t count = 0;
};

class Flow {
 public:
  // Takes every record, in time order.
  void add(const Record& record);

  [[nodiscard]] bool is_empty() const { return spans_.empty() && branches_.empty(); }
  [[nodiscard]] bool has_times() const { return !spans_.empty(); }
  // These put the most frequent first. Calls are those of --functions, or else those among
  // branches.
  [[nodiscard]] std::vector<CallCount> calls() const;
  // Branches, or else pairs of a caller and a callee.
  [[nodiscard]] std::vector<EdgeCount> edges() const;

 private:
  struct Open {
    CallCount* count;
    std::uint64_t span;
    Duration in_callees{};
  };
  struct Thread {
    std::vector<Open> open;
    std::unordered_map<const CallCount*, std::uint32_t> depths;
  };
  struct Taken {
    Branch branch;
    std::uint64_t count = 0;
  };

  void enter(Thread& thread, const Record& record);
  static void leave(Thread& thread, const Record& record);

  std::unordered_map<std::string_view, CallCount> spans_;
  std::map<std::pair<const CallCount*, const CallCount*>, std::uint64_t> callers_;
  std::unordered_map<std::uint64_t, Thread> threads_;
  // A stack stands for both ends in every process. Unnamed ends and kinds need the fields too.
  std::map<std::pair<const Stack*, std::string>, Taken> branches_;
};

}  // namespace lookback::analysis
