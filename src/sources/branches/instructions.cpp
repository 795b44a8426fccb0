#include "sources/branches/instructions.hpp"

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
#include <Zydis/Zydis.h>

#include <array>

namespace lookback::sources {
namespace {

constexpr std::uint64_t kCodeSegmentOf32Bits = 0x23;

bool runs_32_bits(const Registers& registers) { return registers.cs == kCodeSegmentOf32Bits; }

ZydisDecoder decoder_for(const Registers& registers) {
  ZydisDecoder decoder;
  if (runs_32_bits(registers)) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  } else {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  }
  return decoder;
}

Instruction decode_one(const ZydisDecoder& decoder, ByteView code, std::uint64_t address) {
  ZydisDecodedInstruction decoded;
  if (code.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(),
                                                                  code.size(), &decoded))) {
    return {.address = address, .branch = BranchKind::unknown};
  }
  Instruction instruction{.address = address, .size = decoded.length};
  const ZydisInstructionCategory category = decoded.meta.category;
  instruction.is_conditional = category == ZYDIS_CATEGORY_COND_BR;
  if (instruction.is_conditional || category == ZYDIS_CATEGORY_UNCOND_BR) {
    instruction.branch = BranchKind::jump;
  }
  if (category == ZYDIS_CATEGORY_CALL) instruction.branch = BranchKind::call;
  if (category == ZYDIS_CATEGORY_RET) instruction.branch = BranchKind::ret;
  return instruction;
}

std::uint64_t value_of(ZydisRegister name, const Registers& r) {
  const std::array values{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                          r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  if (name == ZYDIS_REGISTER_FS) return r.fs_base;
  if (name == ZYDIS_REGISTER_GS) return r.gs_base;
  const auto index = static_cast<std::size_t>(name - ZYDIS_REGISTER_RAX);
  return index < values.size() ? values[index] : 0;
}

}  // namespace

bool Instruction::has_branched_to(std::uint64_t pc) const {
  if (size == 0) return pc - address > ZYDIS_MAX_INSTRUCTION_LENGTH;
  return branch && (!is_conditional || pc != address + size);
}

Instruction first_instruction(ByteView code, const Registers& registers) {
  return decode_one(decoder_for(registers), code, registers.rip);
}

std::uint64_t end_of_straight_line(ByteView code, const Registers& registers) {
  const ZydisDecoder decoder = decoder_for(registers);
  for (std::size_t at = 0;;) {
    const Instruction next = decode_one(decoder, code.subspan(at), registers.rip + at);
    if (next.branch) return next.address;
    at += next.size;
  }
}

std::vector<std::uint64_t> direct_targets(ByteView code, const Registers& registers) {
  const ZydisDecoder decoder = decoder_for(registers);
  std::vector<std::uint64_t> targets;
  ZydisDecodedInstruction decoded;
  for (std::size_t at = 0;
       at < code.size() && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                               &decoder, nullptr, &code[at], code.size() - at, &decoded));) {
    at += decoded.length;
    const auto& distance = decoded.raw.imm[0];
    if (distance.is_relative != 0) targets.push_back(registers.rip + at + distance.value.u);
  }
  return targets;
}

std::optional<std::uint64_t> target_of(ByteView code, const Registers& registers,
                                       const ReadWord& read) {
  const ZydisDecoder decoder = decoder_for(registers);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  if (code.empty() || runs_32_bits(registers) ||
      !ZYAN_SUCCESS(
          ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, operands.data()))) {
    return std::nullopt;
  }
  if (decoded.meta.category == ZYDIS_CATEGORY_RET) return read(registers.rsp);
  const ZydisDecodedOperand& operand = operands.front();
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return value_of(operand.reg.value, registers);
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return std::nullopt;
  const std::uint64_t base = operand.mem.base == ZYDIS_REGISTER_RIP
                                 ? registers.rip + decoded.length
                                 : value_of(operand.mem.base, registers);
  return read(value_of(operand.mem.segment, registers) + base +
              value_of(operand.mem.index, registers) * operand.mem.scale +
              static_cast<std::uint64_t>(operand.mem.disp.value));
}

std::uint64_t direct_caller(const Registers& registers, const ReadWord& read) {
  constexpr std::uint64_t kCallSize = 5;
  constexpr std::uint8_t kCallOpcode = 0xE8;
  const std::uint64_t after = read(registers.rsp).value_or(0);
  const std::uint64_t code = read(after - kCallSize).value_or(0);
  const auto distance = static_cast<std::uint64_t>(static_cast<std::int32_t>(code >> 8));
  return (code & 0xFF) == kCallOpcode && after + distance == registers.rip ? after - kCallSize : 0;
}

}  // namespace lookback::sources
#endif
