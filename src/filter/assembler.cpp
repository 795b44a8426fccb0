#include "filter/assembler.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include <fmt/core.h>

namespace lookback::filter {

std::uint8_t Assembler::add_name(const Name& name) {
  const auto is_same = [&](const layout::NameEntry& entry) {
    return entry.scope == name.scope &&
           std::string_view(text_).substr(entry.path.offset, entry.path.size) == name.path;
  };
  std::uint8_t index = 0;
  while (index < names_.size() && !is_same(names_[index])) {
    ++index;
  }
  if (index == names_.size()) {
    names_.push_back({.scope = name.scope, .builtin = name.builtin, .path = add_text(name.path)});
  }
  if (name.wants_label) {
    names_[index].wants_label = 1;
  }
  return index;
}

Condition Assembler::add_test(const layout::Test& test, std::string_view text) {
  const std::size_t index = tests_.size();
  tests_.push_back(test);
  if (test.op == Op::text || test.op == Op::glob) {
    tests_.back().constant = std::bit_cast<std::uint64_t>(add_text(text));
  }
  return {static_cast<std::uint8_t>(index), {{index, true}}, {{index, false}}};
}

Condition Assembler::both(Condition first, Condition second) {
  wire(first.if_true, second.entry);
  first.if_true = std::move(second.if_true);
  first.if_false.insert(first.if_false.end(), second.if_false.begin(), second.if_false.end());
  return first;
}

Condition Assembler::either(Condition first, Condition second) {
  first.negate();
  second.negate();
  Condition result = both(std::move(first), std::move(second));
  result.negate();
  return result;
}

std::string Assembler::exceeded_limit() const {
  if (tests_.size() > kMaxTests) {
    return fmt::format("more than {} comparisons", kMaxTests);
  }
  if (names_.size() > kMaxNames) {
    return fmt::format("more than {} different names", kMaxNames);
  }
  if (text_offset() + text_.size() > kMaxProgramSize) {
    return fmt::format("more than {} bytes when compiled", kMaxProgramSize);
  }
  return {};
}

std::vector<std::byte> Assembler::finish(const Condition& whole) && {
  wire(whole.if_true, kAccept);
  wire(whole.if_false, kReject);

  const auto base = static_cast<std::uint32_t>(text_offset());
  std::vector<std::byte> bytes(base + text_.size());
  const auto put = [&](std::size_t offset, const auto& value) {
    std::memcpy(bytes.data() + offset, &value, sizeof value);
  };
  put(0, layout::Header{.tests = static_cast<std::uint8_t>(tests_.size()),
                        .names = static_cast<std::uint8_t>(names_.size()),
                        .size = static_cast<std::uint16_t>(bytes.size())});
  for (std::size_t index = 0; index < tests_.size(); ++index) {
    layout::Test& test = tests_[index];
    if (test.op == Op::text || test.op == Op::glob) {
      auto extent = std::bit_cast<layout::Extent>(test.constant);
      extent.offset += base;
      test.constant = std::bit_cast<std::uint64_t>(extent);
    }
    put(layout::test_offset(index), test);
  }
  for (std::size_t index = 0; index < names_.size(); ++index) {
    names_[index].path.offset += base;
    put(layout::name_offset(tests_.size(), index), names_[index]);
  }
  std::memcpy(bytes.data() + base, text_.data(), text_.size());
  return bytes;
}

layout::Extent Assembler::add_text(std::string_view text) {
  const layout::Extent extent{static_cast<std::uint32_t>(text_.size()),
                              static_cast<std::uint32_t>(text.size())};
  text_ += text;
  return extent;
}

void Assembler::wire(const std::vector<Condition::Exit>& exits, std::uint8_t target) {
  for (const Condition::Exit& way_out : exits) {
    layout::Test& test = tests_[way_out.test];
    (way_out.on_true ? test.on_true : test.on_false) = target;
  }
}

std::size_t Assembler::text_offset() const {
  return layout::name_offset(tests_.size(), names_.size());
}

}  // namespace lookback::filter
