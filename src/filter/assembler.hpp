// Builds a filter's bytecode from the tests that the parser finds.
//
// The bytecode has no logical operators: each test only says where to go if it is true and if it is
// false. Those targets are unknown when a test is added, so a Condition lists its open exits, and
// they are filled in later. `a && b` points the true exits of `a` at the first test of `b`, `!a`
// swaps the two lists, and `a || b` is `!(!a && !b)`. finish() points the remaining exits at the
// two verdicts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "filter/bytecode.hpp"

namespace lookback::filter {

// A sequence of tests with one entry, and with exits whose targets are not set yet.
struct Condition {
  struct Exit {
    std::size_t test = 0;
    bool on_true = false;
  };

  std::uint8_t entry = 0;
  std::vector<Exit> if_true{};
  std::vector<Exit> if_false{};

  void negate() { if_true.swap(if_false); }
};

// Adding never fails, even past a limit of the format, so call exceeded_limit() after each test.
class Assembler {
 public:
  // The index of `name`, which is added if it is new.
  std::uint8_t add_name(const Name& name);

  // `text` is the constant of Op::text and Op::glob.
  Condition add_test(const layout::Test& test, std::string_view text = {});

  // `second` must have been added after `first`, so that every jump goes forward.
  Condition both(Condition first, Condition second);
  Condition either(Condition first, Condition second);

  // Which limit of the format is exceeded; empty if none is.
  [[nodiscard]] std::string exceeded_limit() const;

  std::vector<std::byte> finish(const Condition& whole) &&;

 private:
  layout::Extent add_text(std::string_view text);
  void wire(const std::vector<Condition::Exit>& exits, std::uint8_t target);
  [[nodiscard]] std::size_t text_offset() const;

  // Until finish(), extents count from the start of `text_`.
  std::vector<layout::Test> tests_;
  std::vector<layout::NameEntry> names_;
  std::string text_;
};

}  // namespace lookback::filter
