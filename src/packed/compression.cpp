#include "packed/compression.hpp"

#if LOOKBACK_HAS_ZSTD
#include <zstd.h>

namespace lookback::packed {

void require_zstd() {}

void compress(const Body& body, base::ByteBuffer& out) {
  // A code of its own costs tens of bytes, which fewer than these don't earn.
  constexpr std::size_t kLeastPart = 256;
  // Noise has many short matches by chance, and each costs more than the bytes that it replaces.
  constexpr int kLeastMatch = 7;
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, kLeastMatch);
  const ByteView all = body.bytes.bytes();
  ZSTD_CCtx_setPledgedSrcSize(context.get(), all.size());
  const std::size_t most = ZSTD_compressBound(all.size()) + 8 * body.marks.size();
  ZSTD_outBuffer to{out.room(most), most, 0};
  ZSTD_inBuffer from{all.data(), 0, 0};
  const auto pack_until = [&](std::size_t end, ZSTD_EndDirective how) {
    from.size = end;
    if (ZSTD_compressStream2(context.get(), &to, &from, how) != 0)
      throw Error("cannot compress a block");
  };
  for (const std::size_t mark : body.marks) {
    if (mark >= from.size + kLeastPart) pack_until(mark, ZSTD_e_flush);
  }
  pack_until(all.size(), ZSTD_e_end);
  out.commit(static_cast<std::byte*>(to.dst) + to.pos);
}

Unpacked decompress(ByteView frame) {
  // A block ends after a few megabytes, but one record may have a gigabyte.
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 31;
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  require(size <= kLargest);
  // A wrong size must cost no more memory than is really unpacked, so it is not cleared.
  Unpacked unpacked{std::make_unique_for_overwrite<std::byte[]>(size), size};
  require(ZSTD_decompress(unpacked.bytes.get(), size, frame.data(), frame.size()) == size);
  return unpacked;
}

}  // namespace lookback::packed
#else
namespace lookback::packed {

void require_zstd() {
  throw Error("packed files need libzstd, which this build of Lookback lacks");
}
void compress(const Body& /*body*/, base::ByteBuffer& /*out*/) { require_zstd(); }
Unpacked decompress(ByteView /*frame*/) { throw Malformed(); }

}  // namespace lookback::packed
#endif
