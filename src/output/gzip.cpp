#include "output/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "base/bytes.hpp"

namespace lookback::output {

std::string gzipped(std::string_view bytes) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  constexpr int kMemoryLevel = 8;
  constexpr std::size_t kStep = std::size_t{64} << 10;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, deflateEnd);
  base::ByteBuffer out;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream.avail_in = static_cast<uInt>(std::min(bytes.size(), kStep));
      bytes.remove_prefix(stream.avail_in);
    }
    stream.next_out = reinterpret_cast<Bytef*>(out.room(kStep));
    stream.avail_out = kStep;
    status = deflate(&stream, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    if (status == Z_STREAM_ERROR) throw Error("zlib could not compress");
    out.commit(reinterpret_cast<std::byte*>(stream.next_out));
  }
  return std::string(out.text());
}

}  // namespace lookback::output
