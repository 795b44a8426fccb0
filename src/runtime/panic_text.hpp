// A record as one line of plain ASCII, made with nothing that a signal handler can't use.
#pragma once

#include <optional>

#include "ring/catalog.hpp"
#include "ring/decode.hpp"
#include "runtime/text.hpp"

namespace lookback::runtime {

using PanicLine = Text<320>;

// The `measure` of ring::decode().
std::optional<std::size_t> measure_values(const ring::Catalog& catalog, ring::TypeId type,
                                          ring::Bytes bytes) noexcept;

void describe_record(const ring::Catalog& catalog, const ring::Decoded& record,
                     PanicLine& line) noexcept;

}  // namespace lookback::runtime
