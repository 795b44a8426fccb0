// Parses a list of channels, such as "audit: events=audit.*,login size=64k; default: lanes=cpu".
//
// The list gives two things: each channel's shape, from which the buffer is laid out, and rules
// that route sites to channels and add contexts. The recording library parses it during set-up,
// inside a call site, so nothing here allocates or throws. A wrong item is reported and skipped, so
// that the rest of the list still applies.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "filter/quantity.hpp"
#include "filter/site_globs.hpp"
#include "ring/geometry.hpp"
#include "settings/rules.hpp"

namespace lookback::settings {

inline constexpr std::string_view kDefaultChannel = "default";

// The cause is worded to follow the quoted item in a message.
using Problem = filter::ListProblem;

// The position of `word` among `choices`, in any letter case.
inline std::optional<std::uint32_t> choose(
    std::string_view word, std::initializer_list<std::string_view> choices) noexcept {
  std::uint32_t index = 0;
  for (const std::string_view choice : choices) {
    if (filter::is_one_of(filter::trim(word), choice)) return index;
    ++index;
  }
  return std::nullopt;
}

inline std::optional<ring::Mode> parse_mode(std::string_view word) noexcept {
  const auto index = choose(word, {"overwrite", "discard", "block"});
  return index ? std::optional(static_cast<ring::Mode>(*index)) : std::nullopt;
}

// A zero-filled ChannelList is valid, and holds only the default channel.
class ChannelList {
 public:
  [[nodiscard]] std::span<const ring::ChannelShape> shapes() const noexcept {
    return {shapes_, others_ + 1};
  }

  [[nodiscard]] std::optional<std::uint8_t> find(std::string_view name) const noexcept {
    if (name == kDefaultChannel) return 0;
    for (std::uint32_t index = 1; index <= others_; ++index) {
      if (ring::text_in(shapes_[index].name) == name) return static_cast<std::uint8_t>(index);
    }
    return std::nullopt;
  }

  // Returns nothing if the name is not valid, or if there is no room for another channel.
  std::optional<std::uint8_t> find_or_add(std::string_view name) noexcept {
    if (const auto index = find(name)) return index;
    std::string_view rest = name;
    filter::take_while(rest, [](char c) {
      return filter::is_letter(c) || filter::is_digit(c) || c == '_' || c == '-' || c == '.';
    });
    if (name.empty() || !rest.empty() || name.size() >= sizeof(ring::ChannelShape::name) ||
        others_ + 1 == ring::kMaxChannels) {
      return std::nullopt;
    }
    ring::set_text(shapes_[++others_].name, name);
    return static_cast<std::uint8_t>(others_);
  }

  // Gives the evidence of the profile library a channel, so that it and the program's records never
  // push each other out. It has one shared lane, which ties up no sub-buffer for a thread. If all
  // channels are taken, the evidence shares the default one.
  void add_evidence_channel() noexcept {
    constexpr std::uint64_t kLeastSize = 256 * ring::kKiB;
    constexpr std::uint64_t kMostSize = 64 * ring::kMiB;
    const std::uint64_t main_size = shapes_[0].size != 0 ? shapes_[0].size : ring::kDefaultSize;
    const std::uint8_t index = find_or_add(ring::kEvidenceChannel).value_or(0);
    ring::ChannelShape& shape = shapes_[index];
    shape.is_for_evidence = true;
    if (index == 0) return;
    shape.lane_policy = ring::LanePolicy::global;
    if (shape.size == 0) shape.size = std::clamp(main_size / 2, kLeastSize, kMostSize);
  }

  ring::ChannelShape& operator[](std::uint8_t index) noexcept { return shapes_[index]; }

  // Changes or adds channels, and packs their routes and contexts. Goes on after a mistake, and
  // returns the first.
  std::optional<Problem> parse(std::string_view text, ring::Packer& rules) noexcept {
    std::optional<Problem> first;
    while (!text.empty()) {
      const std::string_view one =
          filter::trim(filter::take_while(text, [](char c) { return c != ';'; }));
      filter::take(text, ';');
      if (one.empty()) continue;
      if (const auto problem = parse_channel(one, rules); !first) first = problem;
    }
    return first;
  }

 private:
  std::optional<Problem> parse_channel(std::string_view text, ring::Packer& rules) noexcept {
    const std::string_view name =
        filter::trim(filter::take_while(text, [](char c) { return c != ':'; }));
    filter::take(text, ':');
    const auto index = find_or_add(name);
    if (!index) {
      return Problem{name,
                     "can't name a channel: there are up to 15, written as "
                     "'NAME: KEY=VALUE ...' with up to 31 letters, digits, '_', '-' or '.'"};
    }
    std::optional<Problem> first;
    while (!(text = filter::trim(text)).empty()) {
      const std::string_view item = take_item(text);
      std::string_view value = item;
      const std::string_view key = filter::take_while(value, [](char c) { return c != '='; });
      filter::take(value, '=');
      const std::string_view cause = set(*index, filter::trim(key), filter::trim(value), rules);
      if (!cause.empty() && !first) first = Problem{item, cause};
    }
    return first;
  }

  // An item ends at the space before the next `KEY=`, so that a value may hold spaces.
  static std::string_view take_item(std::string_view& text) noexcept {
    std::string_view rest = text;
    filter::take_while(rest, [](char c) { return c != '='; });
    while (!rest.empty()) {
      const std::string_view word =
          filter::take_while(rest, [](char c) { return !filter::is_space(c); });
      std::string_view next = rest = filter::trim(rest);
      filter::take_while(next, [](char c) { return filter::is_letter(c) || c == '-' || c == '_'; });
      if (!word.ends_with(',') && filter::trim(next).starts_with('=')) break;
    }
    const std::string_view item(
        text.data(),
        rest.empty() ? text.size() : static_cast<std::size_t>(rest.data() - text.data()));
    text = rest;
    return filter::trim(item);
  }

  // Returns what is wrong, if anything.
  std::string_view set(std::uint8_t index, std::string_view key, std::string_view value,
                       ring::Packer& rules) noexcept {
    ring::ChannelShape& shape = shapes_[index];
    if (const auto which =
            choose(key, {"size", "sub-buffer sub_buffer sub_buffer_size", "max-field max_field"})) {
      const auto size = filter::parse_size(value);
      if (!size || *size == 0 || *size > ring::kMaxSize) return "needs a size such as 64k or 8M";
      *std::array{&shape.size, &shape.sub_buffer_size, &shape.max_field}[*which] = *size;
    } else if (choose(key, {"events"})) {
      if (const auto problem = filter::check_list(value)) return problem->cause;
      pack_rule(rules, {Action::route, value, index});
    } else if (choose(key, {"context"})) {
      if (pack_context_list(rules, value, index)) {
        return "needs contexts among cpu, thread, errno, caller, stack and cpu_time";
      }
    } else {
      return set_behaviour(shape, key, value);
    }
    return {};
  }

  static std::string_view set_behaviour(ring::ChannelShape& shape, std::string_view key,
                                        std::string_view value) noexcept {
    if (choose(key, {"mode"})) {
      const auto mode = parse_mode(value);
      if (!mode) return "needs overwrite, discard or block";
      shape.mode = *mode;
    } else if (choose(key, {"lanes"})) {
      const auto policy = choose(value, {"own", "cpu", "global"});
      if (!policy) return "needs own, cpu or global";
      shape.lane_policy = static_cast<ring::LanePolicy>(*policy);
    } else if (choose(key, {"watershed"})) {
      if (value.ends_with('%')) value.remove_suffix(1);
      const auto percent = filter::parse_size(value);
      if (!percent || *percent == 0 || *percent > 100) return "needs a share from 1% to 100%";
      shape.watershed = *percent;
    } else if (choose(key, {"timeout"})) {
      const auto timeout = filter::parse_duration_ns(value);
      if (!timeout) return "needs a duration such as 10ms";
      shape.timeout = ring::Nanos(*timeout);
    } else {
      return "is no setting: use events, size, mode, lanes, context, sub-buffer, max-field, "
             "watershed or timeout";
    }
    return {};
  }

  ring::ChannelShape shapes_[ring::kMaxChannels];
  std::uint32_t others_;
};

}  // namespace lookback::settings
