// Any bytes as UTF-8 without NUL, and back. A byte that can't stand for itself is stored as the
// private-use character U+10FE00 + byte; so is each byte of a real character of that range.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::ctf {

// A null C string. Real text that reads the same has its first byte escaped.
inline constexpr std::string_view kNullText = "(null)";

void append_escaped(base::ByteBuffer& out, std::string_view text);
void append_unescaped(base::ByteBuffer& out, std::string_view stored);

std::string escaped(std::string_view text);
std::string unescaped(std::string_view stored);

}  // namespace lookback::ctf
