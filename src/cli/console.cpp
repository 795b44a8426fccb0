#include "cli/console.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "capture/wording.hpp"
#include "cli/command.hpp"
#include "export/escape.hpp"
#include "export/output.hpp"

namespace lookback::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
bool is_showing_progress = false;

void write_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

void say(std::string_view text) {
  std::string out(std::exchange(is_showing_progress, false) ? kEraseLine : "");
  out += "lookback: ";
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    out += exporting::escape_for_terminal(text.substr(0, end)) + '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  write_error(out);
}

void show_progress(std::string_view text) {
  // A job in the background must leave the terminal alone.
  if (isatty(STDERR_FILENO) == 0 ||
      (tcgetpgrp(STDERR_FILENO) != -1 && tcgetpgrp(STDERR_FILENO) != getpgrp()))
    return;
  is_showing_progress = true;
  // The cursor goes back, so that the recorded command's own output starts at the margin.
  write_error(fmt::format("{}{}\r", kEraseLine, text));
}

void write_out(std::string_view text) {
  exporting::Output output(STDOUT_FILENO);
  output.buffer().append(text);
  output.flush();
}

int report_damage(const std::vector<std::string>& damage) {
  for (const std::string& sentence : damage) say("damaged: " + sentence);
  return damage.empty() ? kDone : kDamaged;
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::vector<std::string>> safe = rows;
  std::vector<std::size_t> widths(rows.front().size());
  for (auto& row : safe) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = exporting::escape_for_terminal(row[column]);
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

std::string json_string(std::string_view text) {
  model::ByteBuffer out;
  exporting::append_json_string(out, text);
  return std::string(out.text());
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+:,@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string word =
      text.starts_with('-') ||
              std::ranges::all_of(text, [](unsigned char c) { return std::isdigit(c) != 0; })
          ? "./"
          : "";
  if (std::ranges::all_of(text, is_plain)) return word.append(text);
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return "'" + word + "'";
}

std::string losses_text(const std::map<std::string, std::uint64_t>& losses) {
  std::uint64_t total = 0;
  std::vector<std::string> causes;
  for (const auto& [cause, count] : losses) {
    total += count;
    causes.push_back(fmt::format("{} {}", capture::count_text(count), cause));
  }
  return total == 0
             ? "none lost"
             : fmt::format("{} lost ({})", capture::count_text(total), fmt::join(causes, ", "));
}

}  // namespace lookback::cli
