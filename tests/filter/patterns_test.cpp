// Globs, lists of globs, sizes and durations.
#include <fnmatch.h>

#include <random>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "filter/glob.hpp"
#include "filter/quantity.hpp"
#include "filter/site_globs.hpp"

namespace lookback::filter {
namespace {

constexpr SiteName kQuerySite{"db.query", "/src/app/server.cpp", 42, Level::info};

TEST(Glob, MatchesTheWholeTextWithWildcardsSetsAndEscapes) {
  struct Case {
    std::string_view pattern;
    std::string_view text;
    bool matches;
  };
  for (const auto& [pattern, text, matches] : std::initializer_list<Case>{
           {"", "", true},          {"*", "", true},          {"?", "", false},
           {"db", "db.x", false},   {"db.*", "db.", true},    {"*.q*y", "db.query", true},
           {"DB.*", "db.x", false}, {"a*b", "a/x/b", true},   {"[a-c]x", "bx", true},
           {"[!a-c]", "b", false},  {"[^a-c]", "d", true},    {"[]]", "]", true},
           {"[a-]", "-", true},     {"[a\\-c]", "b", false},  {"a\\*", "a*", true},
           {"a\\*", "ab", false},   {"a\\", "a\\", true},     {"[ab", "[ab", true},
           {"caf?", "café", true},  {"caf??", "café", false}, {"[α-ω]", "λ", true},
           {"*?", "\xFF", true}}) {
    EXPECT_EQ(glob_matches(pattern, text), matches) << pattern << " on " << text;
  }
}

TEST(Glob, AgreesWithFnmatch) {
  const std::vector<std::string> pieces{"a", "b", "*", "*", "?", "[ab]", "[!a]", "[b-c]", "\\*"};
  std::mt19937 random(1);
  for (int round = 0; round < 50'000; ++round) {
    std::string pattern;
    std::string text;
    for (auto n = random() % 7; n > 0; --n) {
      pattern += pieces[random() % pieces.size()];
    }
    for (auto n = random() % 8; n > 0; --n) {
      text += "aabc*"[random() % 5];
    }
    ASSERT_EQ(glob_matches(pattern, text), fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
        << pattern << " on " << text;
  }
}

TEST(Glob, ManyStarsDoNotTakeForever) {
  std::string pattern;
  for (int star = 0; star < 100; ++star) {
    pattern += "*a";
  }
  EXPECT_FALSE(glob_matches(pattern + "b", std::string(2000, 'a')));
}

TEST(SiteGlobs, TheLastMatchWins) {
  EXPECT_EQ(match_list("-*,db.*", kQuerySite), Verdict::on);
  EXPECT_EQ(match_list(" -* , +db.* , - db.query ,", kQuerySite), Verdict::off);
  EXPECT_EQ(match_list("net.*", kQuerySite), Verdict::unmatched);
  EXPECT_EQ(match_list("", kQuerySite), Verdict::unmatched);
}

TEST(SiteGlobs, APlaceIsAnyTailOfThePathAndALine) {
  for (const char* globs : {"server.cpp:42", "server.cpp:*", "app/server.cpp:4?", "*.cpp:4[0-5]",
                            "/src/app/server.cpp:42", "app/*:*"}) {
    EXPECT_EQ(match_list(globs, kQuerySite), Verdict::on) << globs;
  }
  for (const char* globs : {"server.cpp:4", "erver.cpp:42", "src/server.cpp:42", "server.cpp:"}) {
    EXPECT_EQ(match_list(globs, kQuerySite), Verdict::unmatched) << globs;
  }
  EXPECT_TRUE(selects("a.c:4294967295", {"x", "a.c", 4294967295U, Level::info}));
}

TEST(SiteGlobs, ANameGlobDoesNotMatchAFileOfThatName) {
  EXPECT_EQ(match_list("db.*", {"net.send", "src/db.cpp", 7, Level::info}), Verdict::unmatched);
}

TEST(SiteGlobs, NamesMayHoldColonsCommasAndAtSigns) {
  EXPECT_TRUE(selects("provider:*", {"provider:event", "", 0, Level::info}));
  EXPECT_FALSE(selects("*:*", {"plain", "", 0, Level::info}));
  EXPECT_TRUE(selects("a\\,b", {"a,b", "", 0, Level::info}));
  EXPECT_TRUE(selects("a[,;]b", {"a,b", "", 0, Level::info}));
  EXPECT_TRUE(selects("me\\@info", {"me@info", "", 0, Level::warn}));
  EXPECT_TRUE(selects("zlib@1.3/inflate.c:*", {"x", "/zlib@1.3/inflate.c", 1, Level::info}));
}

TEST(SiteGlobs, ALevelNarrowsAnItem) {
  for (const char* globs : {"@info", "db.*@INFO", "@Debug+", "@info+", "server.cpp:42@info"}) {
    EXPECT_EQ(match_list(globs, kQuerySite), Verdict::on) << globs;
  }
  for (const char* globs : {"@debug", "@warn+", "@warning", "net.*@info", "db.*@loud"}) {
    EXPECT_EQ(match_list(globs, kQuerySite), Verdict::unmatched) << globs;
  }
  EXPECT_EQ(match_list("*,-@info", kQuerySite), Verdict::off);
}

TEST(SiteGlobs, AListThatOnlySwitchesOffSelectsEverythingElse) {
  EXPECT_TRUE(selects("", kQuerySite));
  EXPECT_TRUE(selects("-net.*,", kQuerySite));
  EXPECT_FALSE(selects("-db.*", kQuerySite));
  EXPECT_FALSE(selects("net.*,-net.poll", kQuerySite));
}

TEST(SiteGlobs, AMistakeIsNamedWithItsItem) {
  const auto problem_in = [](std::string_view globs) {
    const std::optional<ListProblem> problem = check_list(globs);
    return problem ? std::string(problem->item) + " " + std::string(problem->cause) : "";
  };
  EXPECT_EQ(problem_in("-*, db.[a-z]*@Warn+, a\\[, server.cpp:42,"), "");
  EXPECT_THAT(problem_in("ok, db.[a"), testing::StartsWith("db.[a has an unclosed bracket"));
  EXPECT_THAT(problem_in("db.*@loud"), testing::StartsWith("db.*@loud has an unknown level"));
  EXPECT_THAT(problem_in("a,-"), testing::StartsWith("- has no pattern"));
  EXPECT_THAT(problem_in(" , "), testing::HasSubstr("is empty"));
}

TEST(Quantity, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"8M", "8m", "8 MiB", " 8mb ", "8Mi", "8192k", "8388608", "8388608B",
                           "8 Megabytes", "8.0M", "0.0078125GB"}) {
    EXPECT_EQ(parse_size(text), 8U << 20U) << text;
  }
  EXPECT_EQ(parse_size("1.5M"), 3U << 19U);
  EXPECT_EQ(parse_size(".1k"), 102U);
  EXPECT_EQ(parse_size("0"), 0U);
  EXPECT_EQ(parse_size("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(parse_size("16777215.99999999999999999999999T"), UINT64_MAX);
}

TEST(Quantity, WhatIsNoSizeIsRefused) {
  for (const char* text : {"", " ", "M", ".", "-1", "1.5", "1,5M", "8 M B", "8MM", "1k 1", "1..5k",
                           "10ms", "2min", "0x10", "1e3", "18446744073709551616", "16777216T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Quantity, DurationsAreReadAsPeopleTypeThem) {
  for (const char* text :
       {"90s", "90 S", "90 seconds", "90sec", "1.5min", "1.5 Minutes", "0.025h", "90000MS",
        "90000000us", "90000000µs", "90000000μs", "90000000000ns", "1min30s", " 1 min 30 s "}) {
    EXPECT_EQ(parse_duration_ns(text), 90'000'000'000U) << text;
  }
  EXPECT_EQ(parse_duration_ns("0"), 0U);
  EXPECT_EQ(parse_duration_ns("2 days"), 172'800'000'000'000U);
  EXPECT_EQ(parse_duration_ns("9223372036.854775807s"), std::uint64_t{INT64_MAX});
}

TEST(Quantity, WhatIsNoDurationIsRefused) {
  for (const char* text : {"", "5", "1.5", "s", "-1s", "8M", "5m", "1min30", "0.5ns", "1 year",
                           "1.5.2s", "9223372036.854775808s", "100000d 100000d", "999999999999h"}) {
    EXPECT_EQ(parse_duration_ns(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace lookback::filter
