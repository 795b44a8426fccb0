#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "buffer/control.hpp"

namespace lookback::recorder {

// Rules and a size that hold while a recorder is attached. What others change meanwhile stays.
class TemporarySettings {
 public:
  TemporarySettings(std::shared_ptr<buffer::Buffer> buffer, buffer::RuleList rules,
                    std::optional<std::uint64_t> size)
      : buffer_(std::move(buffer)), rules_(std::move(rules)), size_before_(current_size()) {
    buffer::Control control(*buffer_);
    size_set_ = size ? control.resize(0, *size) : size_before_;
    if (!rules_.bytes().empty()) control.add(rules_);
  }
  TemporarySettings(const TemporarySettings&) = delete;
  TemporarySettings& operator=(const TemporarySettings&) = delete;

  ~TemporarySettings() {
    try {
      if (!buffer_->is_alive()) return;
      buffer::Control control(*buffer_);
      if (!rules_.bytes().empty()) control.remove(rules_);
      if (size_set_ != size_before_ && current_size() == size_set_) control.resize(0, size_before_);
    } catch (const Error&) {
      // The trace is whole either way, and 'lookback list' shows what is in force.
    }
  }

 private:
  [[nodiscard]] std::uint64_t current_size() const {
    const ring::Ring& ring = *buffer_->ring(buffer_->channels_named("default").front());
    return std::uint64_t{ring.channel().wanted.load()} * ring.sub_buffer_size();
  }

  std::shared_ptr<buffer::Buffer> buffer_;
  buffer::RuleList rules_;
  std::uint64_t size_before_;
  std::uint64_t size_set_ = 0;
};

}  // namespace lookback::recorder
