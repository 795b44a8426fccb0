#include "symbols/call_frames.hpp"

#include <dwarf.h>

#include <cstdlib>

#include "model/bytes.hpp"

namespace lookback::symbols {
namespace {

// Above these bits, aarch64 signs return addresses.
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 48) - 1;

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

// The operations that compilers, linkers and libc put in unwind tables. Any other ends the stack.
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
  return model::load<std::uint64_t>(bytes.data() + at);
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
    // libdw tells "undefined" from "unchanged" by a pointer to no operations.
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

Step step_by_frame_pointer(const StackCopy& stack, Registers& registers) {
  constexpr std::uint64_t kWord = sizeof(std::uint64_t);
  const std::uint64_t frame = registers.values[Registers::kFramePointer];
  const auto outer = stack.word_at(frame);
  const auto return_address = stack.word_at(frame + kWord);
  if (frame < registers.values[Registers::kStackPointer] || !outer || !return_address) {
    return Step::failed;
  }
  registers.values[Registers::kFramePointer] = *outer;
  registers.values[Registers::kStackPointer] = frame + 2 * kWord;
  registers.pc = *return_address & kAddressMask;
  return Step::caller;
}

}  // namespace lookback::symbols
