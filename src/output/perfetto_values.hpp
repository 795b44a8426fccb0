// A record's values and its stack, in Perfetto's messages.
#pragma once

#include <map>
#include <unordered_map>

#include <lookback/record.hpp>

#include "output/protobuf.hpp"
#include "state/observer.hpp"

namespace lookback::output::perfetto {

// Adds debug annotations to a TrackEvent. `missing` names the edge that a span lacks, if any.
void annotate(Message& track_event, const Record& record, std::string_view missing,
              const state::Kin& kin);

// Numbers stacks and their parts, and defines each once.
class Callstacks {
 public:
  // Adds what is new to `data`, an InternedData.
  std::uint64_t intern(Message& data, const Stack& stack);

 private:
  using Texts = std::unordered_map<std::string_view, std::uint64_t>;  // of interned frames

  std::uint64_t intern_frame(Message& data, const Frame& frame);
  std::uint64_t intern_mapping(Message& data, const Frame& frame);

  std::unordered_map<const Stack*, std::uint64_t> stacks_;
  std::unordered_map<const Frame*, std::uint64_t> frames_;
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> mappings_;
  Texts functions_;
  Texts path_parts_;
  Texts build_ids_;
};

}  // namespace lookback::output::perfetto
