// What a page's items refer to by number. viewer/src/data/format.ts has the reader's half.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::output::report {

class Tables {
 public:
  struct Type {
    const EventType* type;  // null for the summary of a thread's records
    std::string variant;    // the state of a switch, the event of a sample or the kind of a wait
  };
  struct Thread {
    Origin origin;
    const SourceLabel* source;
    std::uint32_t process;  // counts from 0
  };
  struct Call {
    const Frame* frame;
    std::uint32_t caller;  // a stack's number
  };

  static constexpr std::uint32_t kSummaryType = 0;

  std::uint32_t type_of(const Record& record);
  std::uint32_t thread_of(const Record& record);
  // 0 for none, and otherwise one more than its place in calls().
  std::uint32_t stack_of(const Stack* stack);

  [[nodiscard]] const std::vector<Type>& types() const { return types_; }
  [[nodiscard]] const std::vector<Thread>& threads() const { return threads_; }
  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }

 private:
  std::vector<Type> types_{{nullptr, ""}};
  std::vector<std::vector<std::uint32_t>> variants_;  // by EventType::index
  std::vector<Thread> threads_;
  std::unordered_map<std::uint64_t, std::uint32_t> thread_numbers_;
  std::unordered_map<std::uint32_t, std::uint32_t> process_numbers_;
  std::vector<Call> calls_;
  std::unordered_map<const Stack*, std::uint32_t> stack_numbers_{{nullptr, 0}};
};

}  // namespace lookback::output::report
