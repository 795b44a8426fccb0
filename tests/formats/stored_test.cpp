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
    for (const std::string source : {"buffer", "trace", "packed"}) {
      if (source == "packed" && !std::filesystem::exists(version / source)) continue;
      SCOPED_TRACE(version / source);
      const Records stored = parse_records(read_file(version / (source + ".jsonl")));
      EXPECT_THAT(names_of(stored), ::testing::Contains("values"));
      expect_includes(print(version / source), stored);
    }
    ++versions;
  }
  EXPECT_GE(versions, 1);
}

TEST_F(StoredFiles, AnArchiveReadsAsItDidWholeAndByItsOutline) {
  const std::string archive = FORMATS_STORED "/packed-1/archive";
  const Records stored = parse_records(read_file(archive + ".jsonl"));
  ASSERT_EQ(stored.size(), 50U);
  EXPECT_TRUE(print(archive, {"--last", "50"}) == stored);
  const Records all = print(archive);
  EXPECT_EQ(named(all, "job").size(), 2600U);
  EXPECT_TRUE(Records(all.end() - 50, all.end()) == stored);
}

TEST_F(StoredFiles, PackedGiveEveryCommandTheSameAnswerAndUnpackToTheSame) {
  std::filesystem::create_directory(work_folder() / "other");
  for (const char* const source :
       {"/version-2/trace", "/version-2/buffer", "/version-1-code/trace"}) {
    SCOPED_TRACE(source);
    const std::string stored = std::string(FORMATS_STORED) + source;
    ASSERT_EQ(lookback({"snapshot", stored, "-o", "other/t", "--force"}).status, 0);
    ASSERT_EQ(lookback({"snapshot", stored, "-o", "t", "--pack", "--force"}).status, 0);
    for (const std::string command :
         {"print t --json", "print t --last 9", "stats t --json", "summary t", "explain t",
          "profile t --format folded", "export t --format chrome -o -"}) {
      const std::string line = "\"$0\" " + command;
      const Outcome plain = run({"sh", "-c", "cd other; " + line, command_path()});
      const Outcome packed = run({"sh", "-c", line, command_path()});
      EXPECT_TRUE(packed.out == plain.out && packed.status == plain.status)
          << command << packed.err;
      EXPECT_EQ(packed.err, plain.err) << command;
    }
    ASSERT_EQ(lookback({"snapshot", "t", "-o", "back", "--force"}).status, 0);
    EXPECT_TRUE(print("back") == print(stored));
  }
}

TEST_F(StoredFiles, GoThroughAPipe) {
  const std::string stored = FORMATS_STORED "/version-2/trace";
  const auto shell = [&](const std::string& line) {
    return run({"sh", "-c", line, command_path(), stored});
  };
  for (const std::string line :
       {R"("$0" snapshot "$1" --pack -o - | "$0" print - --json)",
        R"("$0" snapshot "$1" --pack -o /dev/stdout | "$0" print /dev/stdin --json)"})
    EXPECT_TRUE(parse_records(shell(line).out) == print(stored)) << line;
  const Outcome cut = shell(R"("$0" snapshot "$1" --pack -o - | head -c 900 | "$0" print -)");
  EXPECT_EQ(cut.status, 3);
  EXPECT_THAT(cut.err, ::testing::HasSubstr("standard input is cut short"));
  EXPECT_THAT(shell(R"(true | "$0" print -)").err, ::testing::HasSubstr("standard input is empty"));
}

}  // namespace
}  // namespace lookback::testing
