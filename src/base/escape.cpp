#include "base/escape.hpp"

#include <fmt/format.h>

#include "base/utf8.hpp"

#include <algorithm>
#include <cctype>

namespace lookback::base {
namespace {

enum class Dialect { bare, quoted, json };

// Beyond ASCII: C1 controls, and what breaks, reorders or hides in a line.
bool is_unsafe(char32_t code) {
  return code <= 0x9F || code == 0x061C || code == 0x200B || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2060 && code <= 0x206F) || code == 0xFEFF;
}

template <Dialect dialect>
bool is_plain_ascii(char c) {
  return c >= ' ' && c <= '~' && (dialect == Dialect::bare || (c != '"' && c != '\\'));
}

template <Dialect dialect>
void append_escape(ByteBuffer& out, char first_byte, const Character& character) {
  constexpr std::string_view kWithLetter = "\n\t\r\"\\";
  const auto code = static_cast<std::uint32_t>(character.code);
  if (const std::size_t at = kWithLetter.find(first_byte); at != std::string_view::npos) {
    out.put('\\');
    out.put("ntr\"\\"[at]);
  } else if (dialect == Dialect::json && character.size == 0) {
    out.append("\xEF\xBF\xBD");
  } else if (dialect == Dialect::json || character.size > 1) {
    out.append(fmt::format("\\u{:04x}", code));
  } else {
    out.append(fmt::format("\\x{:02x}", static_cast<unsigned char>(first_byte)));
  }
}

template <Dialect dialect>
void append_in(ByteBuffer& out, std::string_view text) {
  if (dialect != Dialect::bare) out.put('"');
  std::size_t plain = 0;
  while (plain < text.size()) {
    if (is_plain_ascii<dialect>(text[plain])) [[likely]] {
      ++plain;
      continue;
    }
    const Character character = first_character(text.substr(plain));
    if (character.size > 1 && !is_unsafe(character.code)) {
      plain += character.size;
      continue;
    }
    out.append(text.substr(0, plain));
    append_escape<dialect>(out, text[plain], character);
    text.remove_prefix(plain + std::max<std::size_t>(character.size, 1));
    plain = 0;
  }
  out.append(text);
  if (dialect != Dialect::bare) out.put('"');
}

}  // namespace

std::string escape_for_terminal(std::string_view text) {
  ByteBuffer out;
  append_for_terminal(out, text);
  return std::string(out.text());
}

void append_for_terminal(ByteBuffer& out, std::string_view text) {
  append_in<Dialect::bare>(out, text);
}

void append_quoted_for_terminal(ByteBuffer& out, std::string_view text) {
  append_in<Dialect::quoted>(out, text);
}

void append_json_string(ByteBuffer& out, std::string_view text) {
  append_in<Dialect::json>(out, text);
}

std::string quoted_for_shell(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+:,@=").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string shell_word(std::string_view text) {
  const bool is_number =
      std::ranges::all_of(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return quoted_for_shell(std::string(text.starts_with('-') || is_number ? "./" : "").append(text));
}

}  // namespace lookback::base
