// Folds each thread's repeating branches into loops, which may nest.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <vector>

#include "model/branches.hpp"

namespace lookback::output {

class Loops {
 public:
  // With `turns` of 0, prints the branch. Otherwise it prints the head of a loop that starts there.
  using Print = std::function<void(const Record& branch, std::size_t depth, std::uint64_t turns)>;

  explicit Loops(Print print) : print_(std::move(print)) {}

  // Holds on to a branch. For any other record it prints all that it holds, and gives false.
  bool take(const Record& record) {
    if (record.type == branch_type_) return hold(record);
    if (!threads_.empty()) flush();
    return false;
  }
  void flush();

 private:
  // A branch, or a loop, which has a copy of its first branch.
  struct Item {
    Time time;
    const Stack* stack;
    model::BranchFields fields;
    std::uint64_t turns = 0;
    std::vector<Item> body{};

    [[nodiscard]] bool repeats(const Item& other) const;
  };
  struct Thread {
    Origin origin;
    const SourceLabel* source;
    std::deque<Item> items{};
  };

  bool hold(const Record& branch);
  static bool fold_end_of(std::deque<Item>& items);
  void print_oldest();
  void print(const Thread& thread, const Item& item, std::size_t depth) const;

  const EventType* branch_type_ = &model::branch_type();
  Print print_;
  std::list<Thread> threads_;
};

}  // namespace lookback::output
