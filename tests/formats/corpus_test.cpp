// Replays the inputs that fuzzing found worth keeping. scripts/fuzz looks for more.
#include "base/bytes.hpp"
#include "fuzz.hpp"
#include "support/end_to_end.hpp"

namespace lookback::testing {
namespace {

TEST(FuzzCorpus, EveryInputIsParsedOrRefusedWithAnError) {
  for (const fuzz::Target& target : fuzz::targets()) {
    int accepted = 0;
    for (const std::filesystem::path& input :
         std::filesystem::directory_iterator(std::filesystem::path(FORMATS_CORPUS) / target.name)) {
      const std::string bytes = read_file(input);
      EXPECT_NO_THROW(accepted += target.accepts(base::bytes_of(bytes)) ? 1 : 0) << input;
    }
    EXPECT_GT(accepted, 0) << target.name;
  }
}

}  // namespace
}  // namespace lookback::testing
