// The filter language, from text to verdict.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <lookback/record.hpp>

#include "filter/compile.hpp"
#include "filter/evaluate.hpp"

namespace lookback::filter {
namespace {

using Bindings = std::map<std::string, Operand, std::less<>>;

bool holds(std::string_view text, const Bindings& values) {
  const std::vector<std::byte> bytes = compile(text);
  const Program program = verify(bytes).value();
  return evaluate(program, [&](std::size_t index) {
    const Name name = program.name(index);
    const auto found = values.find(name.path);
    Operand value = found == values.end() ? Operand::missing() : found->second;
    if (value.trait == Operand::Trait::labelled && !name.wants_label) {
      value = Operand::of_unsigned(value.bits);
    }
    return value;
  });
}

const Bindings& sample() {
  static const Bindings values{
      {"rows", Operand::of_signed(150)},
      {"limit", Operand::of_unsigned(200)},
      {"delta", Operand::of_signed(-5)},
      {"flags", Operand::of_unsigned(0b1010)},
      {"most", Operand::of_unsigned(UINT64_MAX)},
      {"least", Operand::of_signed(INT64_MIN)},
      {"odd", Operand::of_signed((1LL << 53) + 1)},
      {"ratio", Operand::of_real(0.25)},
      {"tenth", Operand::of_float(0.1F)},
      {"undefined", Operand::of_real(std::nan(""))},
      {"ok", Operand::of_unsigned(1)},
      {"error", Operand::of_signed(0)},
      {"table", Operand::of_text("users")},
      {"star", Operand::of_text("a*\"\n")},
      {"empty", Operand::of_text("")},
      {"path", Operand::null()},
      {"pointer", Operand::of_pointer(0)},
      {"state", Operand::of_unsigned(2).with_label("idle")},
      {"size", Operand::of_unsigned(4096)},
      {"duration", Operand::of_signed(15'000'000)},
      {"level", Operand::of_unsigned(static_cast<std::uint64_t>(Level::warn))},
      {"peer.port", Operand::of_unsigned(80)},
      {"a b", Operand::of_signed(1)},
      {"größe", Operand::of_signed(1)},
  };
  return values;
}

void expect_verdict(bool verdict, std::initializer_list<std::string_view> filters) {
  for (const std::string_view text : filters) {
    EXPECT_EQ(holds(text, sample()), verdict) << text;
  }
}

std::string refusal_of(std::string_view text) {
  try {
    compile(text);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Filter, NumbersAreReadAsPeopleTypeThem) {
  expect_verdict(true, {"rows>100",
                        "rows = 150",
                        "100 < rows",
                        "rows == 0x96",
                        "rows == 0X96",
                        "rows == 0150",
                        "rows == +150",
                        "rows == 1.5e2",
                        "rows == 1500E-1",
                        "flags == 0b1010",
                        "delta==-5",
                        "delta < -.5",
                        "ratio == .25",
                        "ok == true",
                        "error == FALSE",
                        "size == 4k",
                        "size == 4 KiB",
                        "duration > 10ms",
                        "duration == 15 MS and ok",
                        "duration < 0.1s",
                        "duration > 250µs",
                        "duration < 1min30s",
                        "delta > -1us",
                        "rows < limit",
                        "1 == 1"});
  expect_verdict(false, {"rows > 150", "150 < rows", "rows != 150", "limit <= rows", "false"});
}

TEST(Filter, IntegersCompareExactlyOverTheirWholeRange) {
  expect_verdict(true, {"most == 18446744073709551615", "most > -1", "most != -1", "most > least",
                        "least == -9223372036854775808", "least < 0xffffffffffffffff",
                        "odd > 9007199254740992.0", "most < 18446744073709551616.0",
                        "least == -9223372036854775808.0", "least > -1e300"});
}

TEST(Filter, AFloatEqualsTheConstantItWasPrintedAs) {
  expect_verdict(true, {"tenth == 0.1", "tenth <= 0.1", "tenth < 1e300"});
}

TEST(Filter, NanIsOnlyEverDifferent) {
  expect_verdict(true, {"undefined != 1", "undefined != undefined"});
  expect_verdict(false, {"undefined < 1", "undefined >= 1.0", "undefined == undefined"});
}

TEST(Filter, StringsAreGlobsForEqualityAndBytesForOrder) {
  expect_verdict(true, {R"(table == "users")", "table == 'user*'", "'u[r-t]er?' == table",
                        "table != 'order*'", "table > 'a'", "table > 'u*'", "empty == ''",
                        R"(star == "a\*\"\n")", R"(star == '\x61\**')"});
  expect_verdict(false, {"table == 'user'", "table == 'USERS'", "table != 'u*'",
                         R"(table == 'user\*')", R"(table == '*\*')"});
}

TEST(Filter, AnEnumerationComparesByLabelOrNumber) {
  expect_verdict(true, {"state == 'idle'", "state == 'i*'", "state == 2 && state != 'busy'"});
}

TEST(Filter, LevelNamesAreWordsOnlyOppositeLevel) {
  expect_verdict(true, {"level >= warn", "level == 'WARN'", "info < level", "level < error",
                        "error == 0", "level > fields.error"});
}

TEST(Filter, NullIsANullStringOrPointer) {
  expect_verdict(true, {"path == null", "pointer == NULL", "table != null", "error != null",
                        "path != '/tmp'", "path != '/*'"});
  expect_verdict(false, {"empty == null", "path == ''", "path == '*'", "path < 'a'"});
}

TEST(Filter, BitsAreTested) {
  expect_verdict(true,
                 {"flags & 2", "8 & flags", "!(flags & 4)", "(flags & 6) == 2", "flags & 6 == 2",
                  "(flags & 0x8) != 0 && ok", "least & 0x8000000000000000"});
  expect_verdict(false, {"flags & 5", "ratio & -1", "(table & 1) == 0"});
}

TEST(Filter, ABareNameIsTrueUnlessZeroEmptyNullOrMissing) {
  expect_verdict(true, {"ok", "delta", "ratio", "table", "!absent"});
  expect_verdict(false, {"error", "empty", "path", "pointer", "absent"});
}

TEST(Filter, AComparisonWithAMissingFieldOrAnotherTypeIsFalse) {
  expect_verdict(false, {"absent == 1", "absent != 1", "absent != 'a*'", "absent != null",
                         "absent == null", "absent == absent", "table != 1", "rows != 'a'",
                         "rows == '*'", "rows != table", "path != 1"});
}

TEST(Filter, AndBindsTighterThanOr) {
  expect_verdict(true, {"ok || error && error", "error AND error Or ok", "not rows < 100", "!!ok"});
  expect_verdict(false, {"(ok || error) && error", "!ok || error"});
}

TEST(Filter, AnyKeyCanBeNamed) {
  expect_verdict(true, {"peer.port == 80", "`a b` == 1", "fields.`a b`", R"(fields."a b")",
                        "`peer`.port", "größe == 1"});
}

TEST(Filter, TheNameTableGivesScopesAndHoldsEachNameOnce) {
  const auto bytes = compile("name == 'a' || fields.name || context.a.b || `name` || name == 'b'");
  const Program program = verify(bytes).value();
  ASSERT_EQ(program.name_count(), 4U);
  EXPECT_EQ(program.name(0).builtin, Builtin::name);
  EXPECT_EQ(program.name(1).scope, Scope::field);
  EXPECT_EQ(program.name(2).scope, Scope::context);
  EXPECT_EQ(program.name(2).path, "a.b");
  EXPECT_EQ(program.name(3).scope, Scope::either);
  EXPECT_TRUE(program.uses(Builtin::name));
  EXPECT_FALSE(program.uses(Builtin::duration));
}

TEST(Filter, AMistakeIsShownWithACaret) {
  EXPECT_EQ(refusal_of("größe > && ok"),
            "bad filter: expected a name or a value, but found '&&'\n"
            "  größe > && ok\n"
            "          ^");
  struct Case {
    std::string_view text;
    std::size_t column;
    std::string_view cause;
  };
  for (const auto& [text, column, cause] :
       std::initializer_list<Case>{{"", 0, "the filter ends"},
                                   {"rows >", 6, "the filter ends"},
                                   {"rows 100", 5, "expected a comparison"},
                                   {"a && (b || c", 5, "never closed"},
                                   {"a)", 1, "closes nothing"},
                                   {"t == \"abc\\", 5, "never closed"},
                                   {"t == 'a\\xZ'", 7, "two hexadecimal digits"},
                                   {"a | b", 2, "write ||"},
                                   {"a > 1 & b < 2", 10, "write && for"},
                                   {"1 < a < 2", 6, "do not chain"},
                                   {"a & b", 2, "write &&"},
                                   {"(a > 1) == b", 8, "not conditions"},
                                   {"(a & 1) == b", 8, "only with a number"},
                                   {"name == db.*", 11, "text goes in quotes"},
                                   {"a + 1 > 2", 2, "no arithmetic"},
                                   {"a > 10xs", 4, "'10xs' is not a number"},
                                   {"a > 18446744073709551616", 4, "64 bits"},
                                   {"a > -9223372036854775809", 4, "64 bits"},
                                   {"duration > 5m", 11, "is a size"},
                                   {"level >= loud", 9, "not a level"},
                                   {"id == 1 || 2", 11, "no condition"},
                                   {"'rows' > 1", 0, "backticks"},
                                   {"a < null", 2, "only with =="}}) {
    EXPECT_THAT(refusal_of(text),
                testing::AllOf(testing::HasSubstr(std::string(cause)),
                               testing::EndsWith("\n  " + std::string(column, ' ') + "^")))
        << text;
  }
}

TEST(Filter, WhatExceedsALimitIsRefused) {
  std::string comparisons = "id == 0";
  for (std::size_t count = 1; count < kMaxTests; ++count) {
    comparisons += " || id == " + std::to_string(count);
  }
  EXPECT_TRUE(holds(comparisons, {{"id", Operand::of_unsigned(kMaxTests - 1)}}));
  EXPECT_THAT(refusal_of(comparisons + " || id"), testing::HasSubstr("more than 64 comparisons"));

  std::string names = "n0";
  for (std::size_t count = 1; count <= kMaxNames; ++count) {
    names += " || n" + std::to_string(count);
  }
  EXPECT_THAT(refusal_of(names), testing::HasSubstr("more than 32 different names"));
  EXPECT_THAT(refusal_of("a == '" + std::string(70'000, 'x') + "'"), testing::HasSubstr("4096"));
  EXPECT_THAT(refusal_of(std::string(100'000, '(')), testing::HasSubstr("nest more than"));
  EXPECT_TRUE(holds(std::string(100'000, '!') + "ok", sample()));
}

TEST(Filter, AnUnknownNameGetsTheNearestKnownOne) {
  const KnownKeys known{{"rows", "table", "peer.port"}, {"tenant"}};
  const auto complaint = [&](std::string_view text) -> std::string {
    try {
      check_names(compile(text), known);
    } catch (const UsageError& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(complaint("rows && tenant && context.tenant && peer.port && pid"), "");
  EXPECT_EQ(complaint("rwos > 1"), "unknown field 'rwos' in the filter: the nearest is 'rows'");
  EXPECT_THAT(complaint("PID == 1"), testing::HasSubstr("'pid'"));
  EXPECT_THAT(complaint("fields.tenant"), testing::HasSubstr("'context.tenant'"));
  EXPECT_THAT(complaint("peer == 1"), testing::HasSubstr("members, such as 'peer.port'"));
  EXPECT_THAT(complaint("table == users"), testing::HasSubstr("put it in quotes"));
}

// Makes a random filter and works out its verdict as it goes, in long double, which holds every
// 64-bit integer and every double exactly.
class RandomFilters {
 public:
  struct Made {
    std::string text;
    bool verdict;
  };

  Made make(int depth) {
    const auto choice = depth == 0 ? 0 : random_() % 4;
    if (choice == 0) {
      return make_comparison();
    }
    const Made left = make(depth - 1);
    if (choice == 1) {
      return {"!(" + left.text + ")", !left.verdict};
    }
    const Made right = make(depth - 1);
    return choice == 2
               ? Made{left.text + " && " + right.text, left.verdict && right.verdict}
               : Made{"(" + left.text + " || " + right.text + ")", left.verdict || right.verdict};
  }

  [[nodiscard]] Bindings bindings() const {
    Bindings values;
    for (std::size_t index = 0; index < numbers_.size(); ++index) {
      values["n" + std::to_string(index)] = numbers_[index].second;
    }
    return values;
  }

 private:
  static long double exact(const Operand& number) {
    if (number.type == Operand::Type::real) {
      return number.real();
    }
    return number.type == Operand::Type::signed_int
               ? static_cast<long double>(static_cast<std::int64_t>(number.bits))
               : static_cast<long double>(number.bits);
  }

  Made make_comparison() {
    const std::size_t left = random_() % numbers_.size();
    const std::size_t right = random_() % numbers_.size();
    const long double a = exact(numbers_[left].second);
    const long double b = exact(numbers_[right].second);
    const std::vector<Made> operators{{"==", a == b}, {"!=", a != b}, {"<", a < b},
                                      {"<=", a <= b}, {">", a > b},   {">=", a >= b}};
    const Made& chosen = operators[random_() % operators.size()];
    if (random_() % 16 == 0) {
      return {"absent" + chosen.text + spell(right), false};
    }
    std::string text = spell(left) + chosen.text;
    return {text + spell(right), chosen.verdict};
  }

  std::string spell(std::size_t index) {
    return random_() % 2 == 0 ? numbers_[index].first : "n" + std::to_string(index);
  }

  std::mt19937 random_{7};
  std::vector<std::pair<std::string, Operand>> numbers_{
      {"0", Operand::of_signed(0)},
      {"-0.0", Operand::of_real(-0.0)},
      {"1", Operand::of_unsigned(1)},
      {"1.5", Operand::of_real(1.5)},
      {"-1", Operand::of_signed(-1)},
      {"-1.5", Operand::of_real(-1.5)},
      {"-0.5", Operand::of_real(-0.5)},
      {"9007199254740993", Operand::of_signed((1LL << 53) + 1)},
      {"9007199254740992.0", Operand::of_real(0x1p53)},
      {"9223372036854775807", Operand::of_signed(INT64_MAX)},
      {"9223372036854775808", Operand::of_unsigned(1ULL << 63U)},
      {"9223372036854775808.0", Operand::of_real(0x1p63)},
      {"-9223372036854775808", Operand::of_signed(INT64_MIN)},
      {"-9223372036854775808.0", Operand::of_real(-0x1p63)},
      {"0xffffffffffffffff", Operand::of_unsigned(UINT64_MAX)},
      {"18446744073709551616.0", Operand::of_real(0x1p64)},
      {"-1e300", Operand::of_real(-1e300)},
  };
};

TEST(Filter, RandomFiltersAgreeWithASimpleReference) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  RandomFilters filters;
  const Bindings values = filters.bindings();
  for (int round = 0; round < 20'000; ++round) {
    const RandomFilters::Made made = filters.make(round % 6);
    ASSERT_EQ(holds(made.text, values), made.verdict) << made.text;
  }
}

TEST(Filter, AnyTextIsRefusedOrCompilesToVerifiedBytecode) {
  const std::vector<std::string> pieces{
      "a", "level", "fields", ".", "(", ")", "&",  "&&", "||", "!", "==",   "<",   "1",
      "-", "e",     "k",      " ", "'", "`", "\\", "*",  "0x", "é", "null", "\x80"};
  std::mt19937 random(3);
  for (int round = 0; round < 30'000; ++round) {
    std::string text;
    for (auto n = random() % 7; n > 0; --n) {
      text += pieces[random() % pieces.size()];
    }
    try {
      ASSERT_TRUE(verify(compile(text))) << text;
    } catch (const UsageError& error) {
      ASSERT_THAT(error.what(), testing::EndsWith("^")) << text;
    }
  }
}

TEST(Bytecode, TheStoredFormatDoesNotChange) {
  const std::vector<std::uint8_t> stored{
      'L', 'F', 1,   1,  1,    0,    48, 0,              // header
      0,   0,   4,   1,  0xFF, 0xFE, 0,  0,              // name 0 greater than a signed number
      100, 0,   0,   0,  0,    0,    0,  0,              // constant
      0,   0,   0,   0,  0,    0,    0,  0,              // mask
      3,   0,   0,   0,  44,   0,    0,  0, 4, 0, 0, 0,  // name 0
      'r', 'o', 'w', 's'};
  EXPECT_THAT(compile("rows > 100"), testing::ElementsAreArray(std::as_bytes(std::span(stored))));
}

TEST(Bytecode, ACutProgramOrAnotherVersionIsRefused) {
  std::vector<std::byte> bytes = compile("rows > 100 && table == 'u*'");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(verify(std::span(bytes).first(size))) << size;
  }
  bytes[offsetof(layout::Header, version)] = std::byte{kProgramVersion + 1};
  EXPECT_FALSE(verify(bytes));
}

// Throws if `program` reaches outside `bytes` or takes more steps than it can have tests.
void run_guarded(Program program, std::span<const std::byte> bytes, std::mt19937& random) {
  const auto require = [](bool condition) {
    if (!condition) {
      throw std::out_of_range("a verified program left its bounds");
    }
  };
  const auto inside = [&](layout::Extent extent) {
    return std::uint64_t{extent.offset} + extent.size <= bytes.size();
  };
  require(layout::name_offset(program.header().tests, program.name_count()) <= bytes.size());
  for (std::size_t index = 0; index < program.name_count(); ++index) {
    require(inside(program.name_entry(index).path));
  }
  for (std::size_t index = 0; index < program.header().tests; ++index) {
    const layout::Test test = program.test(index);
    require((test.op != Op::text && test.op != Op::glob) ||
            inside(std::bit_cast<layout::Extent>(test.constant)));
  }
  std::size_t loads = 0;
  const Operand value =
      std::next(sample().begin(), static_cast<std::ptrdiff_t>(random() % sample().size()))->second;
  evaluate(program, [&](std::size_t index) {
    require(index < program.name_count() && ++loads <= 2 * kMaxTests);
    return value;
  });
}

TEST(Bytecode, MutatedBytecodeNeverReadsOutOfBoundsOrLoops) {
  const std::vector<std::byte> original =
      compile("(a > 1 || b == 'x*' || c < 'y') && (d & 4 || a == b || c != null || !e) && true");
  std::mt19937 random(5);
  int accepted = 0;
  for (int round = 0; round < 200'000; ++round) {
    std::vector<std::byte> bytes = original;
    for (auto n = 1 + random() % 4; n > 0; --n) {
      // Small values are the ones that pass for indexes and jumps.
      const auto value = static_cast<std::byte>(random() % (round % 2 == 0 ? 10 : 256));
      bytes[random() % bytes.size()] = value;
    }
    if (const std::optional<Program> program = verify(bytes)) {
      ++accepted;
      ASSERT_NO_THROW(run_guarded(*program, bytes, random)) << "round " << round;
    }
  }
  EXPECT_GT(accepted, 10'000);
}

}  // namespace
}  // namespace lookback::filter
