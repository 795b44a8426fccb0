#include "ctf/rotation.hpp"

#include <algorithm>
#include <utility>

#include "base/durations.hpp"
#include "ctf/files.hpp"
#include "ctf/folder.hpp"

namespace lookback::ctf {

RotatingWriter::RotatingWriter(std::filesystem::path folder, Rotation rotation,
                               WriterOptions options)
    : folder_(std::move(folder)),
      rotation_(rotation),
      options_(std::move(options)),
      lock_(lock_for_writing(folder_)) {
  start_piece();
}

void RotatingWriter::write(const Record& record) {
  if (is_full_at(record.time)) [[unlikely]] {
    start_piece();
  }
  if (!piece_start_) piece_start_ = record.time;
  latest_ = std::max(latest_, record.time);
  piece_->write(record);
}

// Near a limit records go one by one, so that a piece ends at the first that passes it.
void RotatingWriter::write_run(const model::Run& run) {
  constexpr std::uint64_t kNear = std::uint64_t{256} << 10;
  if (!piece_start_ || is_full_at(run.items.back().time) ||
      (rotation_.size && piece_->bytes_taken() + kNear >= *rotation_.size)) {
    return run.write_each(*this);
  }
  latest_ = std::max(latest_, run.items.back().time);
  piece_->write_run(run);
}

void RotatingWriter::flush() {
  piece_->flush();
  remove_old_pieces();
}

void RotatingWriter::finish() {
  piece_->finish();
  remove_old_pieces();
  lock_ = base::Descriptor();
}

std::uint64_t RotatingWriter::bytes_written() const {
  return earlier_bytes_ + piece_->bytes_written();
}

bool RotatingWriter::is_full_at(Time time) const {
  if (!piece_start_) return false;
  return (rotation_.size && piece_->bytes_taken() >= *rotation_.size) ||
         (rotation_.period && time - *piece_start_ >= *rotation_.period);
}

// The new piece exists before the old one is finished, so that the set never looks complete.
void RotatingWriter::start_piece() {
  if (piece_) piece_->flush();
  const std::filesystem::path path = folder_ / piece_name(number_ + 1);
  make_private_folder(path);
  const std::unique_ptr<TraceWriter> old =
      std::exchange(piece_, std::make_unique<TraceWriter>(path, options_));
  ++number_;
  piece_start_.reset();
  if (old) {
    old->finish();
    earlier_bytes_ += old->bytes_written();
    finished_.push_back({old->bytes_written(), latest_});
  }
  remove_old_pieces();
}

bool RotatingWriter::must_remove_oldest() const {
  return finished_.size() >= rotation_.keep.value_or(UINT64_MAX) ||
         bytes_written() - removed_bytes_ > rotation_.keep_size.value_or(UINT64_MAX) ||
         base::between(finished_.front().last, latest_) >
             rotation_.keep_age.value_or(Duration::max());
}

void RotatingWriter::remove_old_pieces() {
  for (; !finished_.empty() && must_remove_oldest(); finished_.pop_front()) {
    remove_piece(folder_ / piece_name(++removed_));
    removed_bytes_ += finished_.front().bytes;
  }
}

}  // namespace lookback::ctf
