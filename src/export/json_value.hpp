// Recorded values as JSON.
#pragma once

#include <lookback/value.hpp>

#include "model/bytes.hpp"

namespace lookback::exporting {

// Integers are exact. Bytes, pointers, NaN and infinities become strings.
void append_json_value(model::ByteBuffer& out, const Value& value);
void append_json_object(model::ByteBuffer& out, const Values& members);
// The functions' names, innermost first.
void append_json_stack(model::ByteBuffer& out, const Stack* stack);

}  // namespace lookback::exporting
