// The whole of a terminal, until this goes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::top {

enum class Key : std::uint8_t {
  none,
  up,
  down,
  page_up,
  page_down,
  enter,
  back,
  pause,
  quit,
  other
};

struct Line {
  enum class Look : std::uint8_t { plain, heading, chosen };

  std::string text{};  // safe for a terminal
  Look look = Look::plain;
};

class Terminal {
 public:
  // Null unless the input and the output are a terminal that can be drawn on.
  static std::unique_ptr<Terminal> open();
  virtual ~Terminal() = default;

  [[nodiscard]] virtual std::size_t height() const = 0;
  [[nodiscard]] virtual std::size_t width() const = 0;
  // Each line is cut to the width.
  virtual void draw(const std::vector<Line>& lines) = 0;
  // A change of size is Key::other, and a terminal that has gone Key::quit.
  virtual Key wait_for_key(Duration most) = 0;
};

}  // namespace lookback::top
