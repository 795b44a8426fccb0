// Perfetto's and pprof's files are protobuf messages without a signature, so they are told by their
// outermost fields. A Perfetto trace only repeats field 1, a packet. A profile has fields up to 15,
// among them field 1, the type of a sample's value.
#include "foreign/other_formats.hpp"

#include <set>

#include <protozero/pbf_reader.hpp>

namespace lookback::foreign {
namespace {

// Empty unless `start` is a message, or the start of one, in which field 1 is a message too.
std::set<std::uint32_t> outermost_fields(std::string_view start) {
  std::set<std::uint32_t> fields;
  try {
    for (protozero::pbf_reader message(start.data(), start.size()); message.next();) {
      const std::uint32_t field = message.tag();
      if (field != 1) {
        message.skip();
      } else if (message.wire_type() == protozero::pbf_wire_type::length_delimited) {
        for (protozero::pbf_reader inner = message.get_message(); inner.next();) inner.skip();
      } else {
        return {};
      }
      fields.insert(field);
    }
  } catch (const protozero::end_of_buffer_exception&) {
    if (start.size() < kEnoughToRecognise) return {};
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

}  // namespace

std::optional<OtherFormat> recognise(std::string_view start) {
  if (start.starts_with("PERFILE2") || start.starts_with("2ELIFREP")) {
    return OtherFormat{"a perf.data file",
                       "read it with 'perf report -i FILE', or take the samples again with "
                       "'lookback record --sample'"};
  }
  constexpr std::uint32_t kLastProfileField = 15;
  const std::set<std::uint32_t> fields = outermost_fields(start);
  if (!fields.contains(1) || *fields.rbegin() > kLastProfileField) return std::nullopt;
  if (fields.size() == 1) {
    return OtherFormat{"a Perfetto trace",
                       "open it in Perfetto, or convert it with 'traceconv json FILE OUT.json' and "
                       "name that"};
  }
  return OtherFormat{"a pprof profile", "read it with 'pprof FILE' or 'go tool pprof FILE'"};
}

}  // namespace lookback::foreign
