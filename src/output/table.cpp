#include "output/table.hpp"

#include <algorithm>

#include "base/escape.hpp"

namespace lookback::output {
namespace {

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::vector<std::string>> safe = rows;
  std::vector<std::size_t> widths(rows.front().size());
  for (auto& row : safe) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = base::escape_for_terminal(row[column]);
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : safe) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += row[column] + std::string(widths[column] - width_of(row[column]) + 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace lookback::output
