#include "recorder/destination.hpp"

#include "ctf/folder.hpp"
#include "ctf/writer.hpp"
#include "packed/writer.hpp"

namespace lookback::recorder {

std::unique_ptr<stream::TraceSink> start_trace(const Destination& destination) {
  const auto& [path, is_packed, force, host] = destination;
  if (is_packed) return std::make_unique<packed::Writer>(path, packed::WriterOptions{force, host});
  ctf::prepare_output(path, force);
  return std::make_unique<ctf::TraceWriter>(path, ctf::WriterOptions{.host = host});
}

}  // namespace lookback::recorder
