#pragma once

#include <lookback/record.hpp>
#include <lookback/value.hpp>

#include "base/bytes.hpp"

#include <string>

namespace lookback::output {

// A value for a terminal: 7, "text", null, [1, 2], {x=1, y=2}. One cut short ends in "...".
void append_text_value(base::ByteBuffer& out, const Value& value);

// `id=7 table="users" [tenant=3]`
std::string fields_text(const Record& record);

}  // namespace lookback::output
