// Changes a process's settings in its buffer. It needs nothing of the process, which may be
// stopped.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "buffer/buffer.hpp"
#include "buffer/loss_counters.hpp"
#include "settings/rules.hpp"

namespace lookback::buffer {

// Rules in their stored form.
class RuleList {
 public:
  void add(const settings::Rule& rule);
  // Such as "cpu,stack=db.*". Throws UsageError for a name that is no context.
  void add_contexts(std::string_view list, std::uint8_t channel = settings::kAnyChannel);

  [[nodiscard]] ring::Bytes bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

// Each change is in force when its call returns. Failures throw Error.
class Control {
 public:
  // The buffer is open for writing. Waits a few seconds for any other command that is changing it.
  explicit Control(Buffer& buffer);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  // Also drops the earlier rules that these leave without effect, so that the list stays short.
  void set(const RuleList& rules);

  // For a change that is to be undone: remove() takes back just these, whatever came since.
  void add(const RuleList& rules);
  void remove(const RuleList& rules);

  // Each has a bit for some of the parts of profiling.
  void switch_parts(std::uint32_t on, std::uint32_t off);

  // Returns the size that the channel now has. Keeps the newest records that fit; 0 stops it.
  std::uint64_t resize(std::uint32_t channel, std::uint64_t size);
  void check_max_field(std::uint32_t channel, std::uint64_t size) const;
  void set_max_field(std::uint32_t channel, std::uint64_t size);

  // Makes readers that start from now on begin at these positions.
  void clear(std::span<const LanePosition> positions);

  void mark(std::uint32_t channel, std::string_view text);

 private:
  [[nodiscard]] std::vector<settings::Rule> current_rules();
  void store(const std::vector<settings::Rule>& rules);

  Buffer* buffer_;
  std::vector<std::byte> rules_copy_;  // what current_rules() points into
};

}  // namespace lookback::buffer
