// Recorded values, threads and spans as JSON.
#pragma once

#include <lookback/value.hpp>

#include "base/json.hpp"

namespace lookback::output {

// Integers are exact. Bytes, pointers, NaN and infinities become strings.
void write_value(base::JsonWriter& json, const Value& value);
void write_object(base::JsonWriter& json, const Values& members);
// The functions' names, innermost first.
void write_stack(base::JsonWriter& json, const Stack* stack);

// These add members to an object: pid, tid, process, thread and source.
void add_thread(base::JsonWriter& json, const Origin& origin, const SourceLabel* source = nullptr);
// The thread, the start and the values of a span: an open begin, or a whole one.
void add_span(base::JsonWriter& json, const Record& span);

}  // namespace lookback::output
