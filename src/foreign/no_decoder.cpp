// Takes the place of decoder.cpp in a build without libbabeltrace2.
#include "foreign/decoder.hpp"

namespace lookback::foreign {

void decode(const std::vector<std::filesystem::path>& /*folders*/, Outbox& /*outbox*/) {
  throw Error(
      "another tool wrote this trace, and reading it needs libbabeltrace2, which this build of "
      "Lookback lacks: install libbabeltrace2-dev and build again");
}

}  // namespace lookback::foreign
