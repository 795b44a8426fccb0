#pragma once

#include <cstddef>
#include <memory>

#include "packed/columns.hpp"

namespace lookback::packed {

// Throws Error in a build without libzstd.
void require_zstd();

// Appends one zstd frame.
void compress(const Body& body, base::ByteBuffer& out);

struct Unpacked {
  [[nodiscard]] ByteView view() const { return {bytes.get(), size}; }

  std::unique_ptr<std::byte[]> bytes;
  std::size_t size;
};

// Throws Malformed.
Unpacked decompress(ByteView frame);

}  // namespace lookback::packed
