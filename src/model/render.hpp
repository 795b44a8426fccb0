// Values and log messages as plain text. Nothing here escapes: recorded bytes pass through.
#pragma once

#include <string>
#include <string_view>

#include <lookback/record.hpp>
#include <lookback/value.hpp>

namespace lookback::model {

// Widths and precisions in a format count up to this, since formats come from untrusted files.
inline constexpr int kMaxFormatWidth = 1024;
// A message stops growing once it is this much longer than its record.
inline constexpr std::size_t kMaxMessageGrowth = std::size_t{1} << 20;

// Two lower-case digits a byte.
void append_hex(std::string& out, ByteView bytes);

// As "{}" shows it: 7, 0x1f, true, a label, 1.5ms, (null), [1, 2], {x=1, y=2}.
void append_value(std::string& out, const Value& value);

// The message of a log record. A placeholder that is malformed or has no argument stays as it
// is; one that doesn't suit its argument shows the argument as "{}" would.
void append_message(std::string& out, const Record& log);

// The two syntaxes of append_message(). They stop once `out` is longer than `limit`.
void append_braces(std::string& out, std::string_view format, const Values& arguments,
                   std::size_t limit);
void append_printf(std::string& out, std::string_view format, Values::Iterator argument,
                   Values::Iterator end, std::size_t limit);

}  // namespace lookback::model
