#include "output/output.hpp"

#include <poll.h>
#include <unistd.h>

#include "base/error.hpp"

namespace lookback::output {
namespace {

// Gives 0 or an errno.
int write_all(int fd, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // whoever shares the descriptor made it non-blocking
      pollfd writable{.fd = fd, .events = POLLOUT, .revents = 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

Output::~Output() { write_all(fd_, buffer_.bytes()); }

void Output::flush() {
  const int error = write_all(fd_, buffer_.bytes());
  buffer_.clear_and_trim(4 * kBatchSize);
  if (error == EPIPE || error == ECONNRESET) throw OutputClosed();
  if (error != 0) base::fail("cannot write the output", error);
}

}  // namespace lookback::output
