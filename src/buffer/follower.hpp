// Follows a process with a private cursor. Any number can, and the process knows of none.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "buffer/followed_process.hpp"
#include "buffer/lane_merge.hpp"

namespace lookback::buffer {

// A place in a stream of records. It stays short however many lanes there are: the count is enough
// to tell how many records before the place a later reader can no longer get.
struct Cursor {
  // Throws UsageError.
  static Cursor parse(std::string_view text);
  using Letters = std::array<char, 72>;
  // It is a view of `letters`.
  std::string_view text(Letters& letters) const;

  // Moves past a record written at `at`.
  void pass(const Record& record, ring::Nanos at) {
    const bool is_loss = record.type->kind == Kind::lost;
    if (at > time) {
      time = at;
      ties = 0;
    }
    ties += at == time && !is_loss ? 1 : 0;
    accounted += written_records_in(record);
  }

  std::uint32_t source = 0;
  ring::Nanos time = ring::Nanos(-1);
  std::uint64_t ties = 0;       // records of that time that were passed
  std::uint64_t accounted = 0;  // records passed, and those reported lost
};

class Follower {
 public:
  // `restored` is for LaneMerge::restore(), by buffer. Without `stacks`, a record's stack lasts
  // only as long as the record. Throws UsageError if the cursor is from another process.
  Follower(std::shared_ptr<FollowedProcess> process, const std::optional<Cursor>& from,
           model::StackPool* stacks = nullptr,
           std::vector<std::vector<RescuedParcel>> restored = {});

  // The next record that is ready. After null, call look().
  const Record* next();

  // Takes in what is new. Returns whether anything is waiting to be read.
  bool look();

  // Whether records have been taken in that only a further look will settle.
  [[nodiscard]] bool holds_records() { return merge_.holds_records(); }

  // Once next() has given null: no more records from before this time are to come.
  [[nodiscard]] Time complete_until() const { return complete_until_; }

  [[nodiscard]] bool at_end() const { return at_end_; }
  [[nodiscard]] const Cursor& cursor() const { return cursor_; }
  [[nodiscard]] std::vector<std::string> damage() const { return merge_.damage(); }

 private:
  const Record* skip_to_cursor();
  const Record* settle(const Record* record);

  std::shared_ptr<FollowedProcess> process_;
  LaneMerge merge_;
  Cursor cursor_;
  ring::Nanos epoch_offset_{};
  Time complete_until_{};
  bool was_running_ = false;
  bool at_end_ = false;

  bool is_resuming_ = false;
  const Record* held_ = nullptr;
  std::uint64_t credit_ = 0;  // losses still to come that were reported before the cursor
  Origin loss_origin_;
  std::optional<model::LossRecord> loss_;
};

}  // namespace lookback::buffer
