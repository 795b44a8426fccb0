#include "ctf/rotation.hpp"

#include <algorithm>
#include <utility>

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
  piece_->write(record);
}

// Near a limit records go one by one, so that a piece ends at the first that passes it.
void RotatingWriter::write_run(const model::Run& run) {
  constexpr std::uint64_t kNear = std::uint64_t{256} << 10;
  if (!piece_start_ || is_full_at(run.items.back().time) ||
      (rotation_.size && piece_->bytes_taken() + kNear >= *rotation_.size)) {
    return run.write_each(*this);
  }
  piece_->write_run(run);
}

void RotatingWriter::flush() { piece_->flush(); }

void RotatingWriter::finish() {
  piece_->finish();
  lock_ = os::Descriptor();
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
  }
  remove_old_pieces();
}

void RotatingWriter::remove_old_pieces() {
  if (!rotation_.keep) return;
  while (number_ - removed_ > std::max<std::uint64_t>(*rotation_.keep, 1)) {
    remove_piece(folder_ / piece_name(++removed_));
  }
}

}  // namespace lookback::ctf
