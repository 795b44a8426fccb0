#include <sstream>

#include "branches/fixture.hpp"
#include "runtime/short_name.hpp"

namespace lookback::testing {
namespace {

class Calls : public Traced {
 protected:
  // Optimised under `record --functions`, and unoptimised with the library linked in.
  void expect_tree(const Arguments& arguments, const std::string& tree) {
    EXPECT_EQ(tree_of(print(run_to_its_end(join({program("linked")}, arguments)))), tree);
    if (BRANCHES_SANITIZED) return;
    EXPECT_EQ(tree_of(record({"--functions"}, join({program("calls")}, arguments))), tree);
  }

  // From a table whose rows end in a function, with its count in that column.
  static std::map<std::string, std::string> counts_in(const std::string& table, int from_end) {
    std::map<std::string, std::string> counts;
    for (const std::string& line : lines_of(table.substr(0, table.find("\n\n")))) {
      std::istringstream stream(line);
      const Texts words(std::istream_iterator<std::string>(stream), {});
      if (words.size() < 4 || std::isdigit(words.front().front()) == 0) continue;
      std::string count = from_end != 0 ? words.end()[-from_end] : words.front();
      std::erase(count, ',');
      counts[words.back()] = count;
    }
    return counts;
  }
};

TEST_F(Calls, AreSpansWithTheirFunctionsNames) {
  expect_tree({"fib", "3"}, "main(fib(fib(fib()fib())fib()))");
}

TEST_F(Calls, CountsEqualUftraces) {
  SKIP_UNLESS_PRELOADABLE();
  const Outcome theirs =
      run({"uftrace", "record", "--no-libcall", "--no-event", program("calls"), "doze"});
  ASSERT_EQ(theirs.status, 0) << theirs;
  const auto expected = counts_in(run({"uftrace", "report", "--no-pager"}).out, 2);
  record({"--functions"}, {program("calls"), "doze"});
  EXPECT_EQ(counts_in(lookback({"profile", "trace"}).out, 0), expected);
  EXPECT_THAT(expected, Contains(::testing::Pair("fib", "19")));
  EXPECT_THAT(recorded_.err, HasSubstr("calls    30\n"));
}

TEST_F(Calls, NestRightAfterLongjmp) {
  expect_tree({"escape"}, "main(escape(dive(dive(dive()))roomy()))");
}

TEST_F(Calls, NestRightInSignalHandlersOnAnotherStack) {
  expect_tree({"signals"},
              "main(signalled(interrupted(on_signal(leaf())leaf())interrupted(on_signal(leaf()))"
              "roomy()))");
}

TEST_F(Calls, NestRightAfterAnExceptionAndAroundEvents) {
  const std::string source = run_to_its_end({program("throws")});
  EXPECT_EQ(tree_of(print(source, {"--events", "main,shop::*,charged"})),
            "main(shop::Till::charge(<charged>shop::Till::refuse())shop::recover())");
}

TEST_F(Calls, OfAPluginAreNotTakenForThoseOfTheOneBefore) {
  SKIP_UNLESS_PRELOADABLE();
  EXPECT_EQ(
      tree_of(record({"--functions"}, {program("calls"), "load", program("first"), program("other"),
                                       program("first")})),
      "main(load(plugin_entry(first()))load(plugin_entry(other()))load(plugin_entry(first())))");
}

TEST_F(Calls, OfThreadsAndChildrenAreTheirOwn) {
  std::map<int, Records> threads;
  for (const Json& each : record({"--enable", "-*,spin,leaf"}, {program("linked"), "family"})) {
    threads[each["tid"].get<int>()].push_back(each);
  }
  EXPECT_EQ(threads.size(), 4U);
  for (const auto& [tid, records] : threads) {
    EXPECT_EQ(tree_of(records), "spin(leaf()leaf()leaf()leaf()leaf())");
  }
}

TEST_F(Calls, KeepTheirNamesAfterACrashThoughTheProgramIsGone) {
  const std::filesystem::path copy = work_folder() / "copy";
  std::filesystem::copy_file(program("linked"), copy);
  const std::string source = run_to_its_end({copy, "wild", "1230"});
  std::filesystem::remove(copy);
  EXPECT_EQ(tree_of(print(source)), "main(jump_wild(");
}

TEST_F(Calls, AreChosenByNameAndDepth) {
  SKIP_UNLESS_PRELOADABLE();
  EXPECT_EQ(tree_of(record({"--functions", "--depth", "3", "--filter", "rows > 1"},
                           {program("calls"), "fib", "4"})),
            "main(fib(fib()fib()))");
  EXPECT_EQ(
      tree_of(record({"--functions", "--enable", "-fib,-branchy"}, {program("calls"), "work"})),
      "main(work(leaf()leaf()leaf()))");
}

TEST_F(Calls, AreChosenByNameAndDepthWhileRunning) {
  Child child = start({program("linked"), "serve"});
  child.read_line();
  const auto tree_after = [&](const char* verb, const Arguments& arguments) {
    EXPECT_EQ(lookback(join({verb, child.pid_text()}, arguments)).status, 0);
    EXPECT_EQ(lookback({"clear", child.pid_text()}).status, 0);
    child.write_line("");
    child.read_line();
    return tree_of(print(child.pid_text(), {"--events", "*,-lookback.lost"}));
  };
  EXPECT_EQ(tree_after("disable", {"fib,branchy"}), "work(leaf()leaf()leaf()<worked>)");
  EXPECT_EQ(tree_after("enable", {"lookback.calls/*:*", "--filter", "depth <= 4"}),
            "work(branchy()branchy()branchy()branchy()branchy()<worked>)");
  child.finish();
}

TEST_F(Calls, RecordSaysWhenThereAreNone) {
  SKIP_UNLESS_PRELOADABLE();
  record({"--functions"}, {program("plain"), "work"});
  EXPECT_THAT(recorded_.err, HasSubstr("is the program built with -finstrument-functions"));
}

TEST(ShortName, HasTheScopeAndNoParametersOrTemplateArguments) {
  for (const auto& [symbol, name] : std::map<std::string, std::string>{
           {"main", "main"},
           {"parse.part.0", "parse"},
           {"_Z3fibi", "fib"},
           {"_ZL5localv", "local"},
           {"_ZN2db5queryIiEEvT_", "db::query"},
           {"_ZN2db5TableC2Ev", "db::Table::Table"},
           {"_ZN2db5TableD0Ev", "db::Table::~Table"},
           {"_ZNK2db5TableixEm", "db::Table::operator[]"},
           {"_ZNK2db5TablecvbEv", "db::Table::operator bool"},
           {"_ZN2db4nameB5cxx11Ev", "db::name"},
           {"_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step"},
           {"_ZZ4mainENKUliE_clEi", "main::{lambda}::operator()"},
           {"_ZNSaIcEC1Ev", "std::allocator::allocator"},
           {"_ZNKSt5arrayIiLm3EE4sizeEv", "std::array::size"},
           {"_ZNSt6vectorIN2db3RowESaIS1_EE9push_backERKS1_", "std::vector::push_back"},
           {"_ZSt4moveIRiEONSt16remove_referenceIT_E4typeEOS2_", "std::move"},
           {"_ZN2db5queryI", "_ZN2db5queryI"},
           {"_ZN99999999999999999999999x", "_ZN99999999999999999999999x"}}) {
    EXPECT_EQ(runtime::short_name(symbol).view(), name);
  }
}

}  // namespace
}  // namespace lookback::testing
