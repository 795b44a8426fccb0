// Recorded text made safe to show.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::base {

// Valid UTF-8 that can't control a terminal, start a line or reorder one. Control characters and
// invalid bytes become \n, \t, \r or \x1b; invisible and bidirectional characters become \u202e.
std::string escape_for_terminal(std::string_view text);

void append_for_terminal(ByteBuffer& out, std::string_view text);

// Likewise, in double quotes, with quotes and backslashes escaped too.
void append_quoted_for_terminal(ByteBuffer& out, std::string_view text);

// A JSON string that is also safe on a terminal. Each invalid byte becomes U+FFFD.
void append_json_string(ByteBuffer& out, std::string_view text);

// One argument of a shell command.
std::string quoted_for_shell(std::string_view text);

// Likewise for a path, which no command then takes for an option or a pid.
std::string shell_word(std::string_view text);

}  // namespace lookback::base
