// Programs written for LTTng-UST, built against compat/lttng.
#include <csignal>

#include "lttng/fixture.hpp"

namespace lookback::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const std::string kEveryMacro = PROGRAMS "/lttng_every_macro";
const std::string kShop = PROGRAMS "/lttng_shop";
const std::string kLate = PROGRAMS "/lttng_late";
const std::string kLatePlugin = PROGRAMS "/liblttng_late_plugin.so";
const std::string kModernProvider = PROGRAMS "/liblttng_modern.so";

class LttngSource : public BesideLttng {
 protected:
  static std::string ask(Child& shop, std::string_view order) {
    shop.write_line(order);
    return shop.read_line();
  }
};

TEST_F(LttngSource, BabeltracePrintsTheSameAsForLttngItself) {
  if (const auto why = why_no_lttng()) GTEST_SKIP() << *why;
  const std::vector<std::string> theirs = babeltrace_payloads(lttng_trace_of_every_macro());
  EXPECT_EQ(recorded({kEveryMacro}).size(), 21U);
  EXPECT_EQ(babeltrace_payloads("trace"), theirs);
  succeeded(lookback({"snapshot", "trace", "-o", "copy"}));
  EXPECT_EQ(babeltrace_payloads("copy"), theirs);
}

TEST_F(LttngSource, FieldsKeepTheirNamesTypesAndValues) {
  const Records records = recorded({kEveryMacro});
  EXPECT_EQ(named(records, "modern:fields").at(2)["fields"], parse_json(R"({
    "i8": -2, "u8": 255, "i16": -300, "u16": 65535, "i32": -2147483648, "u32": 4294967295,
    "i64": -9223372036854775808, "u64": 18446744073709551615, "truth": 1, "letter": 116,
    "hex": -2, "pointer": 4656, "port": 80, "wide": 144115188075855872, "address": 2130706433,
    "single": 1.5, "real": 0.6666666666666666, "string": "t\"xt", "null": null,
    "a": [1, -2, 4660], "a_hex": [1, -2, 4660], "a_network": [256, -257, 13330],
    "a_network_hex": [256, -257, 13330], "a_text": "t\"x",
    "_s_length": 2, "s": [1, -2], "_s_hex_length": 2, "s_hex": [1, -2],
    "_s_network_length": 2, "s_network": [256, -257],
    "_s_network_hex_length": 2, "s_network_hex": [256, -257], "_s_text_length": 2, "s_text": "t\"",
    "padded": "ab", "_bytes_length": 2, "bytes": [116, 34], "state": "next", "small_state": "busy"
  })"));
  EXPECT_EQ(column(named(records, "classic:fields"), "/fields/state"),
            parse_json(R"([-1, "idle", "next", "busy"])"));
  EXPECT_EQ(named(records, "lttng_ust_tracef:event").at(2)["fields"]["msg"],
            std::string(1999, ' ') + '7');
}

TEST_F(LttngSource, StaleLevelsNestedArgumentsAndBlobsAreAccepted) {
  const Records records = recorded({PROGRAMS "/lttng_lenient"});
  EXPECT_EQ(column(records, "/level"), parse_json(R"(["warn", "debug", "info", "debug"])"));
  EXPECT_EQ(column(records, "/fields"), parse_json(R"([
    {"area": 24}, {"room": 2147483640}, {"error": 1},
    {"head": [137, 0], "_whole_length": 3, "whole": [137, 0, 80]}])"));
  const Arguments check{
      CXX_COMPILER, "-xc++",   "-fsyntax-only",        "-Wno-unused-command-line-argument", "-Wall",
      "-Wextra",    "-Werror", "-I" + kProgramSources, kProgramSources + "/lenient.c"};
  compile(check);
  // The same source must be one that LTTng itself accepts.
  if (!why_no_lttng()) succeeded(run(check));
}

TEST_F(LttngSource, LevelsChooseWhatIsRecorded) {
  const Records records = recorded({kEveryMacro}, {"--enable", "-*,*@info+,-*:fields"});
  EXPECT_EQ(column(records, "/level"),
            parse_json(R"(["error", "info", "error", "info", "error", "info"])"));
  EXPECT_EQ(records.at(4)["name"], "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR");
}

TEST_F(LttngSource, FiltersSeeUnwrittenFieldsAndRanges) {
  const Records records =
      recorded({kEveryMacro},
               {"--filter", R"(hidden >= 10 && hidden_text == "pl*" && small_state == "busy")"});
  EXPECT_EQ(column(records, "/fields/i8"), parse_json("[-1, -2]"));

  Child shop = start({kShop});
  ask(shop, "");
  succeeded(lookback({"enable", shop.pid_text(), "shop:borrowed", "--filter", "twice > 3"}));
  ask(shop, "keys");
  EXPECT_EQ(column(named(print(shop.pid_text()), "shop:borrowed"), "/fields"), parse_json(R"([
    {"key": 2, "flag": 1, "_keys_length": 1, "keys": [2]},
    {"key": 3, "flag": 1, "_keys_length": 1, "keys": [3]}])"));
}

TEST_F(LttngSource, ContextsHaveLttngsNames) {
  const Records records =
      recorded({kEveryMacro}, {"--context", "vpid,vtid,procname,ip,pthread_id,cpu_id"});
  for (const Json& record : records) {
    const Json& context = record.at("context");
    EXPECT_EQ(context.size(), 6U);
    EXPECT_EQ(context.at("vpid"), record["pid"]);
    EXPECT_EQ(context.at("vtid"), record["tid"]);
    EXPECT_EQ(context.at("procname"), "lttng_every_mac");
  }
  // These two share a probe, and differ only in where they were called.
  EXPECT_NE(only(records, "modern:first")["context"]["ip"],
            only(records, "modern:second")["context"]["ip"]);
  EXPECT_THAT(succeeded(run({"babeltrace2", "trace"})),
              HasSubstr("procname = \"lttng_every_mac\""));
}

TEST_F(LttngSource, TracepointsAreListedAndSwitchedWhileRunning) {
  Child shop = start({kShop});
  EXPECT_EQ(ask(shop, "keys"), "1 4");
  EXPECT_THAT(succeeded(lookback({"list", shop.pid_text()})), HasSubstr("modern:nothing"));
  succeeded(lookback({"disable", shop.pid_text(), "shop:*"}));
  EXPECT_EQ(ask(shop, "keys"), "0 4");
  EXPECT_EQ(named(print(shop.pid_text()), "shop:borrowed").size(), 4U);
}

TEST_F(LttngSource, TracepointsArePairedInABufferToo) {
  Child program = start({kEveryMacro}, {{"LOOKBACK_KEEP", "always"}});
  succeeded(program.wait());
  for (const char* const verb : {"print", "tail"}) {
    const Records records =
        parse_records(succeeded(lookback({verb, program.pid_text(), "--json", "--events", "job",
                                          "--pair", "job=modern:first,modern:second"})));
    ASSERT_EQ(column(records, "/kind"), parse_json(R"(["begin", "end"])")) << verb;
    EXPECT_EQ(records[1]["duration_ns"], records[1]["time_ns"].get<std::int64_t>() -
                                             records[0]["time_ns"].get<std::int64_t>());
  }
}

TEST_F(LttngSource, CrashKeepsEventsFromBeforeMainToTheLast) {
  Child shop = start({kShop}, {{"LOOKBACK_PANIC", "9"}});
  ask(shop, "keys");
  ask(shop, "order");
  shop.write_line("abort");
  const Outcome outcome = shop.wait();
  EXPECT_EQ(outcome.signal, SIGABRT);
  EXPECT_THAT(outcome.err, HasSubstr("shop:borrowed key=3 flag=1 _keys_length=1 keys=[3]\n"));
  const Records records = print(shop.pid_text());
  EXPECT_EQ(only(records, "modern:first")["level"], "error");
  EXPECT_EQ(only(records, "shop:order")["fields"],
            (Json{{"item", std::string(40, 'x')}, {"size", -1}}));
}

TEST_F(LttngSource, ArraysThatAreCutOrNullStayReadable) {
  Child shop = start({kShop});
  ask(shop, "rows");
  succeeded(lookback({"snapshot", shop.pid_text(), "-o", "trace"}));
  const Records rows = named(print("trace"), "shop:rows");
  EXPECT_EQ(column(rows, "/fields"), column(named(print(shop.pid_text()), "shop:rows"), "/fields"));
  EXPECT_EQ(column(rows, "/truncated"), parse_json("[true, true, null]"));
  EXPECT_EQ(column(rows, "/fields/_rows_length"), parse_json("[5000, 3, 2]"));
  EXPECT_EQ(rows.at(0)["fields"]["rows"].back(), 2047);
  EXPECT_EQ(rows.at(1)["fields"]["head"], Json::array());
  EXPECT_EQ(babeltrace_payloads("trace").size(), 4U);
}

TEST_F(LttngSource, ProviderIsLoadedAndUnloadedAtRunTime) {
  const std::string load = '+' + kModernProvider;
  const Records records = recorded({kLate, "1", load, "2", "-", "3", load, "4"});
  EXPECT_EQ(column(records, "/fields/key"), parse_json("[2, 4]"));
  EXPECT_THAT(succeeded(run({"readelf", "--dynamic", kLate})), Not(HasSubstr("[liblookback")));
}

TEST_F(LttngSource, PluginFindsAProviderThatCameFirst) {
  const Records records =
      recorded({kLate, '+' + kModernProvider, '+' + kLatePlugin, "?", "-", "5"});
  EXPECT_EQ(names_of(records), (Arguments{"modern:second", "modern:first"}));
}

TEST_F(LttngSource, ProviderWithOtherArgumentsIsRefused) {
  if (IS_SANITIZED) GTEST_SKIP() << "builds a program without the sanitizer";
  write_file(work_folder() / "stale.c", R"(
    #define TRACEPOINT_DEFINE
    #define TRACEPOINT_PROBE_DYNAMIC_LINKAGE
    #include <lttng/tracepoint.h>
    TRACEPOINT_EVENT(modern, first, TP_ARGS(char*, key), TP_FIELDS())
    TRACEPOINT_EVENT(modern, second, TP_ARGS(int, key, bool, flag), TP_FIELDS())
    int main() { return tracepoint_enabled(modern, first) + 2 * tracepoint_enabled(modern, second); }
  )");
  compile({CXX_COMPILER, "-xc++", "stale.c", "-o", "stale"});
  const Outcome outcome = run({"./stale"}, {{"LD_PRELOAD", kModernProvider}});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("modern:first stays off: it is called with (char*)"));
}

TEST_F(LttngSource, CppWithLinkTimeOptimisationGivesTheSameEvents) {
  if (IS_SANITIZED) GTEST_SKIP() << "builds a program without the sanitizer";
  compile({CXX_COMPILER, "-xc++", "-std=c++11", "-O1", "-flto", "-Wall", "-Wextra", "-Werror",
           "-Wl,--gc-sections", "-I" + kProgramSources, kProgramSources + "/every_macro.c",
           kProgramSources + "/messages.c", kProgramSources + "/classic.c",
           kProgramSources + "/modern.c", "-o", "cpp"});
  const Json from_c = column(recorded({kEveryMacro}), "/fields");
  EXPECT_EQ(column(recorded({"./cpp"}), "/fields"), from_c);
}

TEST_F(LttngSource, DisabledBuildNeedsNoLibrary) {
  compile({C_COMPILER, "-DLOOKBACK_DISABLE", "-Wall", "-Wextra", "-Werror", "-I" + kProgramSources,
           kProgramSources + "/every_macro.c", kProgramSources + "/messages.c",
           kProgramSources + "/modern.c", "-o", "plain"});
  EXPECT_THAT(succeeded(run({"readelf", "--dynamic", "plain"})), Not(HasSubstr("[liblookback")));
  succeeded(run({"./plain"}));
}

// From version 22 on, Clang's -Wpedantic objects to __COUNTER__.
TEST_F(LttngSource, SecondProviderOfAFileUsesNoCounterBeforeItsProbes) {
  write_file(work_folder() / "two.c", R"(
    #define TRACEPOINT_CREATE_PROBES
    #include "classic.h"
    #undef TRACEPOINT_CREATE_PROBES
    enum { BEFORE = __COUNTER__ };
    #include "modern.h"
    _Static_assert(__COUNTER__ == BEFORE + 1, "its fields were expanded");
  )");
  EXPECT_NO_THROW(compile({C_COMPILER, "-I" + kProgramSources, "-c", "two.c"}));
}

TEST_F(LttngSource, NewApiAloneLeavesTheOldNamesFree) {
  write_file(work_folder() / "new.c", R"(
    #define LTTNG_UST_COMPAT_API_VERSION 1
    #include <lttng/tracef.h>
    #include <lttng/tracelog.h>
    static int tracepoint(void), tracef(void), tracelog(void), TRACE_INFO, TP_ARGS;
  )");
  EXPECT_NO_THROW(compile({C_COMPILER, "-c", "new.c"}));
}

}  // namespace
}  // namespace lookback::testing
