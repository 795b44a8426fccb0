#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include <deque>
#include <lookback/record.hpp>

#include "base/descriptor.hpp"
#include "ctf/writer.hpp"

namespace lookback::ctf {

// A piece ends at whichever limit it reaches first.
struct Rotation {
  std::optional<std::uint64_t> size{};       // in bytes of events
  std::optional<Duration> period{};          // in the records' own time, from the piece's first
  std::optional<std::uint64_t> keep{};       // the newest pieces to keep, the open one included
  std::optional<std::uint64_t> keep_size{};  // in bytes on disk, of all pieces together
  std::optional<Duration> keep_age{};  // of a piece's last record, as seen from the newest record
};

// Writes a trace as numbered sub-folders. Each is a whole trace; open_trace() on `folder` reads
// them as one.
class RotatingWriter final : public stream::TraceSink {
 public:
  // `folder` exists and holds no trace: see prepare_output().
  RotatingWriter(std::filesystem::path folder, Rotation rotation, WriterOptions options = {});

  void write(const Record& record) override;
  void write_run(const model::Run& run) override;
  void note_fate(std::uint32_t pid, const stream::Fate& fate) override {
    piece_->note_fate(pid, fate);
  }
  void flush() override;
  void finish() override;

  // Of all pieces, removed ones too.
  [[nodiscard]] std::uint64_t bytes_written() const override;
  [[nodiscard]] std::uint64_t pieces_written() const { return number_; }
  [[nodiscard]] std::uint64_t pieces_removed() const { return removed_; }

 private:
  struct Finished {
    std::uint64_t bytes;
    Time last;
  };

  [[nodiscard]] bool must_remove_oldest() const;
  [[nodiscard]] bool is_full_at(Time time) const;
  void start_piece();
  void remove_old_pieces();

  std::filesystem::path folder_;
  Rotation rotation_;
  WriterOptions options_;
  base::Descriptor lock_;
  std::unique_ptr<TraceWriter> piece_;
  std::optional<Time> piece_start_;  // none while the piece is empty
  std::uint64_t number_ = 0;         // of the open piece, from 1
  Time latest_ = Time::min();
  std::deque<Finished> finished_;  // those that are kept, oldest first
  std::uint64_t removed_ = 0;
  std::uint64_t removed_bytes_ = 0;
  std::uint64_t earlier_bytes_ = 0;
};

}  // namespace lookback::ctf
