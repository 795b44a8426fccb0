#include "ctf/text_codec.hpp"

#include <array>
#include <cstdint>

#include "base/utf8.hpp"

namespace lookback::ctf {
namespace {

constexpr char32_t kEscapeBase = 0x10FE00;
constexpr char kEscapeLead = '\xF4';  // the first byte of every escape

bool is_escape(const base::Character& character) {
  return (character.code & ~char32_t{0xFF}) == kEscapeBase;
}

void append_escape(base::ByteBuffer& out, char byte) {
  const auto value = static_cast<unsigned char>(byte);
  out.put(std::array<char, 4>{kEscapeLead, '\x8F', static_cast<char>(0xB8 | value >> 6),
                              static_cast<char>(0x80 | (value & 0x3F))});
}

// How many bytes at the start of `text` stand for themselves.
std::size_t plain_prefix(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::size_t size = 0;
  while (size < text.size()) {
    if (text.size() - size >= sizeof(std::uint64_t)) {
      const auto word = base::load<std::uint64_t>(text.data() + size);
      if (((word | (word - kOnes)) & (kOnes << 7)) == 0) {  // eight bytes, all from 1 to 127
        size += sizeof word;
        continue;
      }
    }
    const base::Character character = base::first_character(text.substr(size));
    if (character.code == 0 || is_escape(character)) break;
    size += character.size;
  }
  return size;
}

}  // namespace

void append_escaped(base::ByteBuffer& out, std::string_view text) {
  std::size_t plain = text == kNullText ? 0 : plain_prefix(text);
  while (plain < text.size()) {
    out.append(text.substr(0, plain));
    append_escape(out, text[plain]);
    text.remove_prefix(plain + 1);
    plain = plain_prefix(text);
  }
  out.append(text);
}

void append_unescaped(base::ByteBuffer& out, std::string_view stored) {
  for (std::size_t at = 0; (at = stored.find(kEscapeLead)) != std::string_view::npos;) {
    const base::Character character = base::first_character(stored.substr(at));
    out.append(stored.substr(0, at));
    out.put(is_escape(character) ? static_cast<char>(character.code & 0xFF) : kEscapeLead);
    stored.remove_prefix(at + (is_escape(character) ? character.size : 1));
  }
  out.append(stored);
}

std::string escaped(std::string_view text) {
  base::ByteBuffer out;
  append_escaped(out, text);
  return std::string(out.text());
}

std::string unescaped(std::string_view stored) {
  if (stored.find(kEscapeLead) == std::string_view::npos) return std::string(stored);
  base::ByteBuffer out;
  append_unescaped(out, stored);
  return std::string(out.text());
}

}  // namespace lookback::ctf
