#include "filter/mistake.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <lookback/record.hpp>

#include "filter/text.hpp"

namespace lookback::filter {
namespace {

bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }

// Counts the letters that are added, dropped, changed or swapped with a neighbour. A difference in
// letter case doesn't count.
std::size_t slips_between(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) { return to_lower(a[i]) == to_lower(b[j]); };
  std::vector<std::size_t> two_back(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 0; i < a.size(); ++i) {
    std::swap(two_back, previous);
    std::swap(previous, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({row[j] + 1, previous[j + 1] + 1, previous[j] + (same(i, j) ? 0 : 1)});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j)) {
        row[j + 1] = std::min(row[j + 1], two_back[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

void refuse(std::string_view filter, std::size_t offset, std::string_view cause) {
  // Only the text near the mistake is shown, because the caret would be misplaced if the terminal
  // wrapped the line.
  constexpr std::size_t kBytesBefore = 50;
  constexpr std::size_t kBytesShown = 70;
  std::size_t begin = offset - std::min(offset, kBytesBefore);
  std::size_t end = std::min(filter.size(), begin + kBytesShown);
  while (begin > 0 && continues_character(filter[begin])) {
    --begin;
  }
  while (end < filter.size() && continues_character(filter[end])) {
    ++end;
  }
  std::string shown(slice(filter, begin, end));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, ' ');
  const std::string_view before = slice(filter, begin, offset);
  const std::string_view ellipsis = begin > 0 ? "..." : "";
  const auto continuations = std::count_if(before.begin(), before.end(), continues_character);
  const std::size_t column =
      ellipsis.size() + before.size() - static_cast<std::size_t>(continuations);
  throw UsageError(fmt::format("bad filter: {}\n  {}{}{}\n  {}^", cause, ellipsis, shown,
                               end < filter.size() ? "..." : "", std::string(column, ' ')));
}

std::optional<std::string> nearest(std::string_view word, const std::set<std::string>& candidates) {
  std::optional<std::string> best;
  std::size_t fewest = 0;
  for (const std::string& candidate : candidates) {
    if (const std::size_t slips = slips_between(word, candidate); !best || slips < fewest) {
      best = candidate;
      fewest = slips;
    }
  }
  return best;
}

}  // namespace lookback::filter
