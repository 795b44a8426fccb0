// Buffered text on a descriptor.
#pragma once

#include <cstddef>

#include <lookback/record.hpp>

#include "base/bytes.hpp"

namespace lookback::output {

// The reader of the output has gone, as `head` does. Needs SIGPIPE to be ignored.
class OutputClosed : public Error {
 public:
  OutputClosed() : Error("the output was closed") {}
};

// Writes whole lines only. Doesn't own the descriptor.
class Output {
 public:
  explicit Output(int fd) : fd_(fd) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Writes what it can, so that the lines before an error are not lost.
  ~Output();

  base::ByteBuffer& buffer() { return buffer_; }

  void end_line() {
    buffer_.put('\n');
    if (buffer_.size() >= kBatchSize) flush();
  }

  // Throws OutputClosed or Error.
  void flush();

 private:
  static constexpr std::size_t kBatchSize = std::size_t{64} << 10;  // what a pipe holds

  int fd_;
  base::ByteBuffer buffer_;
};

}  // namespace lookback::output
