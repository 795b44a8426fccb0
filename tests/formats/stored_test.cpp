// Every release must read what any earlier one stored.
#include "support/end_to_end.hpp"

namespace lookback::testing {
namespace {

// A later release may add keys.
void expect_includes(const Records& read, const Records& stored) {
  ASSERT_EQ(read.size(), stored.size());
  for (std::size_t at = 0; at < read.size(); ++at) {
    for (const auto& [key, value] : stored[at].items()) {
      EXPECT_EQ(read[at].value(key, Json()), value) << key << " of record " << at;
    }
  }
}

using StoredFiles = EndToEnd;

TEST_F(StoredFiles, OfEveryVersionReadAsTheyDid) {
  int versions = 0;
  for (const std::filesystem::path& version : std::filesystem::directory_iterator(FORMATS_STORED)) {
    for (const std::string source : {"buffer", "trace"}) {
      SCOPED_TRACE(version / source);
      const Records stored = parse_records(read_file(version / (source + ".jsonl")));
      EXPECT_THAT(names_of(stored), ::testing::Contains("values"));
      expect_includes(print(version / source), stored);
    }
    ++versions;
  }
  EXPECT_GE(versions, 1);
}

}  // namespace
}  // namespace lookback::testing
