// Runs libbabeltrace2 in a child process. On a damaged trace the library may abort or ask for any
// amount of memory, and it writes its reasons to standard error. None of that reaches the caller.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "base/descriptor.hpp"
#include "foreign/wire.hpp"

namespace lookback::foreign {

class DecoderProcess {
 public:
  explicit DecoderProcess(const std::vector<std::filesystem::path>& folders);
  DecoderProcess(const DecoderProcess&) = delete;
  DecoderProcess& operator=(const DecoderProcess&) = delete;
  ~DecoderProcess();

  // Nothing once the child has ended. A message lasts until the next call.
  std::optional<Message> receive();

 private:
  bool fill(std::size_t wanted);

  base::Descriptor pipe_;
  pid_t child_ = 0;
  std::vector<std::byte> buffer_;
  ByteView unread_;
};

}  // namespace lookback::foreign
