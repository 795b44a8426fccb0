#include "top/screen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/escape.hpp"

namespace lookback::top {
namespace {

using output::Section;

// At spaces where it can. `width` counts bytes, which are never fewer than columns.
std::vector<Line> wrapped(const std::string& text, std::size_t width) {
  std::vector<Line> lines;
  for (const std::string& whole : output::lines_of(text)) {
    std::string_view rest = whole;
    for (std::size_t space = 0;
         rest.size() >= width && (space = rest.rfind(' ', width - 1)) != std::string_view::npos &&
         space != 0;
         rest.remove_prefix(space + 1))
      lines.push_back({std::string(rest.substr(0, space))});
    lines.push_back({std::string(rest)});
  }
  return lines;
}

// In `room` lines, with the row `chosen` among them if there is one.
void add_section(std::vector<Line>& lines, const Section& section, std::size_t room,
                 std::optional<std::size_t> chosen) {
  if (room == 0 || section.empty()) return;
  const std::size_t rows = section.size() - 1;
  const std::size_t shown = std::min(rows, room - 1);
  const std::size_t first = chosen && shown != 0 && *chosen >= shown ? *chosen + 1 - shown : 0;
  lines.emplace_back();
  lines.push_back(
      {shown < rows ? fmt::format("{}  ({} more)", section.front(), rows - shown) : section.front(),
       rows != 0 ? Line::Look::heading : Line::Look::plain});
  for (std::size_t row = first; row < first + shown; ++row)
    lines.push_back({section[row + 1], row == chosen ? Line::Look::chosen : Line::Look::plain});
}

}  // namespace

void Screen::show(output::TopFrame frame) {
  (is_paused_ ? held_ : frame_) = std::move(frame);
  choose(0);
  draw();
}

bool Screen::take(Key key) {
  if (key == Key::none) return true;
  const auto page = static_cast<std::ptrdiff_t>(terminal_.height() / 2);
  const std::ptrdiff_t step = key == Key::up          ? -1
                              : key == Key::down      ? 1
                              : key == Key::page_up   ? -page
                              : key == Key::page_down ? page
                                                      : 0;
  if (explanation_) {
    scrolled_ = static_cast<std::size_t>(
        std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(scrolled_) + step, 0));
    if (key == Key::enter || key == Key::back) explanation_.reset();
  } else if (key == Key::enter) {
    explain();
  } else if (key == Key::pause) {
    is_paused_ = !is_paused_;
    if (held_) frame_ = std::exchange(held_, std::nullopt);
  }
  if (!explanation_) choose(step);
  draw();
  return key != Key::quit;
}

std::size_t Screen::chosen_row() const {
  const auto& spans = frame_.value().figures.spans;
  return static_cast<std::size_t>(std::distance(spans.begin(), spans.lower_bound(chosen_)));
}

// Until the user chooses, it is the name with the slowest span.
void Screen::choose(std::ptrdiff_t step) {
  if (!frame_ || frame_->figures.spans.empty()) return;
  const auto& spans = frame_->figures.spans;
  if (!has_chosen_ && step == 0) {
    chosen_ = std::ranges::max_element(spans, {}, [](const auto& span) {
                return span.second.slowest();
              })->first;
    return;
  }
  has_chosen_ = true;
  const auto row = std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(chosen_row()) + step, 0,
                                              std::ssize(spans) - 1);
  chosen_ = std::next(spans.begin(), row)->first;
}

void Screen::explain() {
  if (!frame_ || frame_->figures.spans.empty()) return;
  const analysis::LiveSpan& span = frame_->figures.spans.at(chosen_);
  scrolled_ = 0;
  try {
    explanation_ =
        watched_.explain(chosen_, frame_->figures.trend_since, span.longest_open > span.slowest());
  } catch (const Error& error) {
    explanation_ = base::escape_for_terminal(error.what());
  }
}

// The tables take lines in turn, so that a long one leaves room for the others.
std::vector<Line> Screen::overview(std::size_t height) const {
  if (!frame_) return {{"Waiting for the first interval to end..."}};
  const output::TopText text = output::top_text(*frame_);
  const std::array sections{&text.spans, &text.waits, &text.functions, &text.events};
  std::array<std::size_t, sections.size()> rooms{};
  std::size_t left = height - std::min(height, 1 + sections.size());
  for (std::size_t turn = 0; turn < height * sections.size() && left != 0; ++turn) {
    const std::size_t at = turn % sections.size();
    const std::size_t more =
        std::min({left, sections.at(at)->size() - rooms.at(at), at == 0 ? std::size_t{2} : 1});
    rooms.at(at) += more;
    left -= more;
  }
  std::vector<Line> lines{{text.heading.front()}};
  for (std::size_t at = 0; at < sections.size(); ++at)
    add_section(lines, *sections.at(at), rooms.at(at),
                at == 0 ? std::optional(chosen_row()) : std::nullopt);
  return lines;
}

void Screen::draw() {
  const std::size_t height = std::max<std::size_t>(terminal_.height(), 2) - 1;
  std::vector<Line> lines;
  std::string keys = "Up, Down: scroll   Enter: back   q: quit";
  if (explanation_) {
    lines = wrapped(*explanation_, std::max<std::size_t>(terminal_.width(), 2));
    scrolled_ = std::min(scrolled_, lines.size() - std::min(lines.size(), height));
    lines.erase(lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(scrolled_));
  } else {
    lines = overview(height);
    keys = fmt::format("Up, Down: choose   Enter: explain the slowest   Space: {}   q: quit",
                       is_paused_ ? "go on" : "pause");
  }
  lines.resize(height);
  lines.push_back({keys, Line::Look::heading});
  terminal_.draw(lines);
}

}  // namespace lookback::top
