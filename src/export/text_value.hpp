#pragma once

#include <lookback/record.hpp>
#include <lookback/value.hpp>

#include "model/bytes.hpp"

namespace lookback::exporting {

// A value for a terminal: 7, "text", null, [1, 2], {x=1, y=2}. One cut short ends in "...".
void append_text_value(model::ByteBuffer& out, const Value& value);

// To three digits: "87ns", "12.4us", "1.50ms", "3600s".
void append_rounded(model::ByteBuffer& out, Duration duration);

}  // namespace lookback::exporting
