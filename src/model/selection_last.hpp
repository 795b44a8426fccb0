// The newest records of a stream, for --last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::model {

// Keeps copies of the last `count` records, and of the losses that may have been among them.
class LastRecords {
 public:
  explicit LastRecords(std::uint64_t count) : count_(count) {}

  void add(const Record& record);

  // After the last add(): the next record kept, oldest first, or null.
  const Record* take();

 private:
  struct Copy {
    std::uint64_t position = 0;
    Record record{};
    Origin origin{};
    std::vector<std::byte> context{};
    std::vector<std::byte> fields{};
  };

  [[nodiscard]] bool is_too_old(const Copy& loss) const;

  std::uint64_t count_;
  std::uint64_t added_ = 0;
  // Deques never move their elements, so each Copy::record can point into its own Copy.
  std::deque<Copy> records_;  // a ring, once it holds `count_`
  std::size_t oldest_ = 0;
  std::deque<Copy> losses_;
  std::size_t records_taken_ = 0;
  std::size_t losses_taken_ = 0;
};

}  // namespace lookback::model
