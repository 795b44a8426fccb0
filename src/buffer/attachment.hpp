// Being the one consumer of a buffer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "buffer/buffer_feed.hpp"
#include "buffer/link_hold.hpp"

namespace lookback::buffer {

// The pid of the live consumer of a buffer, if it has one.
std::optional<std::uint32_t> consumer_of(const Buffer& buffer);

class Attachment {
 public:
  enum class Kind : std::uint8_t { visitor, parent };

  // The buffer is open for writing. Throws Error, naming the other consumer, if there is one. The
  // `record` that a process was born under is its `parent`.
  Attachment(std::shared_ptr<Buffer> buffer, Kind kind);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

  // From now on the writers of a visited process follow `mode`, and ring link().
  void take_charge(ring::Mode mode);
  [[nodiscard]] ring::Link& link() const { return buffer().header().link; }

  [[nodiscard]] BufferFeed& feed() { return feed_; }
  [[nodiscard]] Buffer& buffer() const { return feed_.buffer(); }

  // Whether a sub-buffer has filled since the last look, or a writer waits.
  [[nodiscard]] bool is_pressing() const;
  // How long writers have waited since this attached, all added up.
  [[nodiscard]] ring::Nanos blocked() const { return total_blocked() - blocked_before_; }

 private:
  [[nodiscard]] ring::Nanos total_blocked() const;

  BufferFeed feed_;
  ring::Nanos blocked_before_{};
  std::optional<LinkHold> hold_;
};

}  // namespace lookback::buffer
