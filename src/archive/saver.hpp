// Saves one process: follows its buffers, and writes what is new to its files.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <unordered_map>

#include "archive/store.hpp"
#include "buffer/follower.hpp"
#include "packed/writer.hpp"

namespace lookback::archive {

// The most that a power cut can cost, beside the time that the disk takes.
inline constexpr std::chrono::seconds kSyncPeriod{2};

class Saver {
 public:
  // It goes on where an earlier one has stopped. `store` must outlast it.
  Saver(const buffer::Buffers& buffers, Store& store, const Limits& limits);

  // Saves what is new, or as much as fills a file. Gives the share of the smallest ring that this
  // roughly was.
  double step();
  // Puts all on disk, and finishes the file.
  void close_file();
  void start_new_file();

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::uint64_t open_size() const { return writer_ ? writer_->bytes_written() : 0; }
  [[nodiscard]] buffer::Buffers buffers() const { return process_->buffers(); }

 private:
  using Clock = std::chrono::steady_clock;

  packed::Writer& writer();
  void write(const Record& record);
  [[nodiscard]] bool is_file_full() const;
  void write_last_waits();
  void sync();
  [[nodiscard]] stream::Fate fate() const;
  [[nodiscard]] std::string title() const;

  Store& store_;
  Limits limits_;
  std::shared_ptr<buffer::FollowedProcess> process_;
  ring::Identity identity_;
  Store::Place place_;
  std::optional<buffer::Follower> follower_;
  std::uint64_t ring_size_ = UINT64_MAX;
  std::unordered_map<std::uint32_t, std::uint64_t> last_waits_;  // their numbers, by tid
  std::optional<Time> alive_until_;
  Time latest_ = Time::min();
  Time oldest_ = Time::min();  // that may be kept
  bool has_ended_ = false;

  std::optional<packed::Writer> writer_;
  std::optional<Clock::time_point> first_record_at_;  // in the open file
  std::optional<Time> file_from_;                     // that record's own time
  Clock::time_point synced_at_{};
  bool has_news_ = false;
  bool reports_gaps_;
  std::uint64_t missed_ = 0;  // and not yet reported
  std::optional<Clock::time_point> reported_at_;
};

}  // namespace lookback::archive
