#include "ctf/stream_writer.hpp"

namespace lookback::ctf {

void StreamWriter::open_packet(std::int64_t time, std::uint64_t first_seq) {
  head_.first_seq = first_seq;
  head_.begin = time;
  last_time_ = time;
  packet_at_ = buffer_.size();
  buffer_.put(head_);
  open_ = true;
}

void StreamWriter::seal_packet() {
  if (!open_) return;
  open_ = false;
  const ByteView packet = buffer_.bytes().subspan(packet_at_);
  head_.end = last_time_;
  head_.content_bits = head_.packet_bits = 8 * packet.size();
  head_.body_checksum = checksum(packet.subspan(sizeof head_));
  head_.head_checksum = head_checksum_of(head_);
  base::store(buffer_.data() + packet_at_, head_);
}

void StreamWriter::write_out(std::size_t keep) {
  seal_packet();
  if (buffer_.size() != 0) file_->append(buffer_.bytes());
  buffer_.clear_and_trim(keep);
}

void StreamWriter::rest() {
  write_out(0);
  file_->rest();
}

}  // namespace lookback::ctf
