#include "symbols/call_frames.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>

#include "base/bytes.hpp"

namespace lookback::symbols {
namespace {

std::optional<std::uint64_t> combine(std::uint8_t operation, std::uint64_t a, std::uint64_t b) {
  switch (operation) {
    case DW_OP_plus:
      return a + b;
    case DW_OP_minus:
      return a - b;
    case DW_OP_mul:
      return a * b;
    case DW_OP_and:
      return a & b;
    case DW_OP_shl:
      return b < 64 ? a << b : 0;
    case DW_OP_ge:
      return static_cast<std::int64_t>(a) >= static_cast<std::int64_t>(b) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

// Evaluates the DWARF operations that compilers, linkers and libc put in unwind tables. Any other
// operation fails, which ends the stack there.
class Evaluator {
 public:
  Evaluator(const StackCopy& stack, const Registers& registers, std::uint64_t frame_address)
      : stack_(stack), registers_(registers), frame_address_(frame_address) {}

  std::optional<std::uint64_t> run(const std::vector<Dwarf_Op>& expression) {
    depth_ = 0;
    for (const Dwarf_Op& op : expression) {
      if (!apply(op)) return std::nullopt;
    }
    return pop();
  }

 private:
  bool apply(const Dwarf_Op& op) {
    if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) return push(op.atom - DW_OP_lit0);
    if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) return push(op.number);
    if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
      return push_register(op.atom - DW_OP_breg0, op.number);
    }
    if (op.atom == DW_OP_bregx) return push_register(op.number, op.number2);
    if (op.atom == DW_OP_regx) return push_register(op.number, 0);
    if (op.atom == DW_OP_call_frame_cfa) return push(frame_address_);

    const auto top = pop();
    if (!top) return false;
    if (op.atom == DW_OP_drop) return true;
    if (op.atom == DW_OP_stack_value) return push(top);
    if (op.atom == DW_OP_plus_uconst) return push(*top + op.number);
    if (op.atom == DW_OP_deref) return push(stack_.word_at(*top));
    const auto below = pop();
    return below && push(combine(op.atom, *below, *top));
  }

  bool push_register(std::uint64_t number, std::uint64_t offset) {
    return number < Registers::kCount && push(registers_.values[number] + offset);
  }

  bool push(std::optional<std::uint64_t> value) {
    if (!value || depth_ == values_.size()) return false;
    values_[depth_++] = *value;
    return true;
  }

  std::optional<std::uint64_t> pop() {
    if (depth_ == 0) return std::nullopt;
    return values_[--depth_];
  }

  const StackCopy& stack_;
  const Registers& registers_;
  std::uint64_t frame_address_;
  std::array<std::uint64_t, 8> values_{};
  std::size_t depth_ = 0;
};

}  // namespace

std::optional<std::uint64_t> StackCopy::word_at(std::uint64_t address) const {
  const std::uint64_t at = address - start;
  if (at >= bytes.size() || bytes.size() - at < sizeof(std::uint64_t)) return std::nullopt;
  return base::load<std::uint64_t>(bytes.data() + at);
}

CallFrames::CallFrames(const ElfFile& file, Dwarf* debug)
    : eh_frame_(dwarf_getcfi_elf(file.elf()), dwarf_cfi_end), debug_frame_(dwarf_getcfi(debug)) {}

CallFrames::Rule CallFrames::rule_of(Dwarf_Frame* frame) {
  Rule rule;
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  rule.return_register =
      static_cast<std::size_t>(dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal));
  if (rule.return_register >= Registers::kCount || dwarf_frame_cfa(frame, &ops, &count) != 0) {
    return {};
  }
  rule.frame_address.assign(ops, ops + count);
  for (std::size_t number = 0; number < Registers::kCount; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, static_cast<int>(number), room.data(), &ops, &count) != 0) {
      return {};
    }
    if (count != 0) rule.saved.emplace_back(number, Expression(ops, ops + count));
    // The outermost frame has an undefined return address. libdw reports that as no operations with
    // a non-null pointer, and an unchanged register with a null one.
    if (number == rule.return_register) rule.is_outermost = count == 0 && ops != nullptr;
  }
  return rule;
}

const CallFrames::Rule& CallFrames::rule_at(std::uint64_t address) {
  const auto [entry, is_new] = rules_.try_emplace(address);
  Dwarf_Frame* frame = nullptr;
  if (is_new && (dwarf_cfi_addrframe(eh_frame_.get(), address, &frame) == 0 ||
                 dwarf_cfi_addrframe(debug_frame_, address, &frame) == 0)) {
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
    entry->second = rule_of(frame);
  }
  return entry->second;
}

Step CallFrames::step(std::uint64_t address, const StackCopy& stack, Registers& registers) {
  const Rule& rule = rule_at(address);
  if (rule.is_outermost) return Step::outermost;
  const auto frame_address = Evaluator(stack, registers, 0).run(rule.frame_address);
  if (!frame_address) return Step::failed;

  Registers caller = registers;
  caller.values[Registers::kStackPointer] = *frame_address;
  Evaluator evaluator(stack, registers, *frame_address);
  for (const auto& [number, expression] : rule.saved) {
    std::optional<std::uint64_t> value = evaluator.run(expression);
    const std::uint8_t last = expression.back().atom;
    if (value && last != DW_OP_stack_value && last != DW_OP_regx) {
      // In an epilogue the tables still name the slots of registers that are already restored.
      if (*value < stack.start && number != rule.return_register) continue;
      value = stack.word_at(*value);
    }
    if (!value) return Step::failed;
    caller.values[number] = *value;
  }
  caller.pc = caller.values[rule.return_register] & kAddressMask;
  registers = caller;
  if (caller.pc == 0) return Step::outermost;
  return rule.is_signal ? Step::interrupted : Step::caller;
}

std::optional<FrameAddress> CallFrames::frame_address_at(std::uint64_t address) {
  const Expression& rule = rule_at(address).frame_address;
  if (rule.size() != 1 || rule.front().atom != DW_OP_bregx) return std::nullopt;
  return FrameAddress{rule.front().number, static_cast<std::int64_t>(rule.front().number2)};
}

bool CallFrames::keeps_frame_pointer_at(std::uint64_t address) {
  const Rule& rule = rule_at(address);
  const auto saved = std::ranges::find(rule.saved, Registers::kFramePointer,
                                       &std::pair<std::size_t, Expression>::first);
  if (rule.is_signal || rule.is_outermost || saved == rule.saved.end()) return false;
#if defined(__aarch64__)
  // The calling convention has x29 saved only as part of a frame record.
  return true;
#else
  const auto is_above_it = [](const Dwarf_Op& op, std::uint64_t bytes) {
    return (op.atom == DW_OP_bregx && op.number == Registers::kFramePointer &&
            op.number2 == bytes) ||
           (op.atom == DW_OP_breg6 && op.number == bytes);
  };
  // The second form is that of a function which realigns its stack.
  return (rule.frame_address.size() == 1 && is_above_it(rule.frame_address.front(), 16)) ||
         is_above_it(saved->second.back(), 0);
#endif
}

}  // namespace lookback::symbols
