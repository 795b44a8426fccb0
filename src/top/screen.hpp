// What `top` shows in a terminal, and what its keys do.
#pragma once

#include "top/terminal.hpp"
#include "top/watched.hpp"

namespace lookback::top {

class Screen {
 public:
  // Both must outlast this.
  Screen(Terminal& terminal, const Watched& watched) : terminal_(terminal), watched_(watched) {
    draw();
  }

  void show(output::TopFrame frame);
  // Returns false if the user has asked to quit.
  bool take(Key key);

 private:
  void draw();
  void choose(std::ptrdiff_t step);
  void explain();
  [[nodiscard]] std::size_t chosen_row() const;
  [[nodiscard]] std::vector<Line> overview(std::size_t height) const;

  Terminal& terminal_;
  const Watched& watched_;
  std::optional<output::TopFrame> frame_;
  std::optional<output::TopFrame> held_;  // the latest, while the screen is paused
  std::string chosen_;                    // a span's name
  std::optional<std::string> explanation_;
  std::size_t scrolled_ = 0;
  bool has_chosen_ = false;
  bool is_paused_ = false;
};

}  // namespace lookback::top
