#include "sources/probes/function_code.hpp"

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
#include <Zydis/Zydis.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "base/bytes.hpp"

namespace lookback::sources {
namespace {

constexpr std::uint64_t kLargestFunction = 4 << 20;
constexpr std::size_t kMostParts = 32;
// As at a function's first instruction: the return address is all that it has on the stack.
constexpr symbols::FrameAddress kNoFrame{symbols::Registers::kStackPointer, 8};

enum class Flow : std::uint8_t {
  plain,
  marker,
  call,
  ret,
  jump,
  branch,
  computed_jump,
  table_jump
};

struct Decoded {
  std::uint64_t address;
  Flow is;
  std::uint64_t target = 0;  // of a direct call, jump or branch
  bool is_emulated = false;
  bool sets_stack = false;  // the stack pointer, from another register
  bool is_probeable = true;
  bool is_padding = false;
};

using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;

// A switch jumps through a table of addresses, or to the sum of a table's start and an entry.
bool is_table_jump(const ZydisDecodedInstruction& jump, const ZydisDecodedOperand& to,
                   bool follows_sum) {
  if ((jump.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0) return true;
  if (to.type == ZYDIS_OPERAND_TYPE_REGISTER) return follows_sum;
  return to.mem.base == ZYDIS_REGISTER_NONE && to.mem.scale == sizeof(std::uint64_t);
}

Decoded classify(const ZydisDecodedInstruction& instruction, const Operands& operands,
                 std::uint64_t address, bool follows_sum) {
  const bool is_direct = instruction.raw.imm[0].is_relative != 0;
  const std::uint64_t target =
      is_direct ? address + instruction.length + instruction.raw.imm[0].value.u : 0;
  const bool has_register = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_RET:
      return {address, Flow::ret};
    case ZYDIS_CATEGORY_CALL:
      return {address, Flow::call, target, is_direct};
    case ZYDIS_CATEGORY_COND_BR:
      return {address, is_direct ? Flow::branch : Flow::plain, target, true};
    case ZYDIS_CATEGORY_UNCOND_BR:
      if (is_direct) return {address, Flow::jump, target, true};
      if (instruction.mnemonic != ZYDIS_MNEMONIC_JMP) return {address, Flow::plain};
      return {address, is_table_jump(instruction, operands[0], follows_sum) ? Flow::table_jump
                                                                            : Flow::computed_jump};
    default:
      return {address, instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? Flow::marker : Flow::plain,
              0, instruction.mnemonic == ZYDIS_MNEMONIC_PUSH && has_register,
              instruction.mnemonic == ZYDIS_MNEMONIC_MOV && has_register &&
                  operands[0].reg.value == ZYDIS_REGISTER_RSP};
  }
}

// A function, or a piece of one that the compiler has put elsewhere.
struct Part {
  [[nodiscard]] bool holds(std::uint64_t address) const {
    return address >= start && address < end;
  }

  std::uint64_t start;
  std::uint64_t end;
  std::vector<Decoded> code{};
};

bool is_probeable(const ZydisDecodedInstruction& instruction) {
  // A lock, and the four segments that mean nothing in 64-bit code.
  constexpr std::array<std::uint8_t, 5> kRefused{0xF0, 0x26, 0x2E, 0x36, 0x3E};
  return std::ranges::none_of(
      std::span(instruction.raw.prefixes, instruction.raw.prefix_count),
      [&](const auto& prefix) { return std::ranges::count(kRefused, prefix.value) != 0; });
}

// Without position independence, a call through a table looks like a switch but for its entries.
bool is_table_of_functions(ProbedFile& file, const Part& part, const ZydisDecodedOperand& table) {
  if (table.type != ZYDIS_OPERAND_TYPE_MEMORY || table.mem.base != ZYDIS_REGISTER_NONE)
    return false;
  const std::vector<std::byte> bytes =
      file.elf().bytes_at(static_cast<std::uint64_t>(table.mem.disp.value), sizeof(std::uint64_t));
  const auto first =
      bytes.size() == sizeof(std::uint64_t) ? base::load<std::uint64_t>(bytes.data()) : 0;
  return !part.holds(first) &&
         file.symbols().symbol_at(first).find(".cold") == std::string_view::npos;
}

Part decode_part(ProbedFile& file, std::uint64_t address) {
  const symbols::SymbolTable& table = file.symbols();
  const std::uint64_t start =
      table.start_of_symbol(address).value_or(table.start_of_function(address));
  Part part{start, table.end_of_function(start).value_or(start)};
  if (!part.holds(address) || part.end - start > kLargestFunction)
    throw Error("where its code ends is unknown");
  const std::vector<std::byte> bytes = file.elf().bytes_at(start, part.end - start);
  if (bytes.size() != part.end - start) throw Error("its code can't be read");
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisRegister sum = ZYDIS_REGISTER_NONE;  // that the instruction before added a register to
  ZydisDecodedInstruction instruction;
  for (std::size_t at = 0; at < bytes.size(); at += instruction.length) {
    Operands operands{};
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, &bytes[at], bytes.size() - at, &instruction,
                                             operands.data())))
      throw Error(fmt::format("the bytes at {:#x} are no instruction", start + at));
    const ZydisRegister first = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER
                                    ? operands[0].reg.value
                                    : ZYDIS_REGISTER_NONE;
    Decoded& decoded =
        part.code.emplace_back(classify(instruction, operands, start + at, sum == first));
    decoded.is_probeable = is_probeable(instruction);
    decoded.is_padding =
        instruction.mnemonic == ZYDIS_MNEMONIC_NOP || instruction.mnemonic == ZYDIS_MNEMONIC_INT3;
    if (decoded.is == Flow::table_jump && is_table_of_functions(file, part, operands[0]))
      decoded.is = Flow::computed_jump;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_ADD &&
        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
      sum = first;
    } else if (sum == first || part.code.back().is != Flow::plain) {
      sum = ZYDIS_REGISTER_NONE;
    }
  }
  return part;
}

class Reading {
 public:
  Reading(ProbedFile& file, std::uint64_t start) : file_(file), parts_{decode_part(file, start)} {
    if (parts_.front().start != start) throw Error("its symbol is in the middle of other code");
  }

  FunctionCode read() {
    const std::vector<Decoded> first = parts_.front().code;
    code_.entry = first.at(first.size() > 1 && first.front().is == Flow::marker ? 1 : 0).address;
    for (std::size_t place = 0; place < parts_.size(); ++place) {
      // A function that only passes the call on takes as long as the one that it jumps to.
      const std::vector<Decoded> code = parts_[place].code;
      const bool only_passes_on =
          (place == 0 || passes_on_) && std::ranges::count(code, Flow::ret, &Decoded::is) == 0;
      passes_on_ = only_passes_on;
      for (const Decoded& each : code) take(each, only_passes_on);
    }
    for (const std::uint64_t target : targets_) {
      const auto part =
          std::ranges::find_if(parts_, [target](const Part& each) { return each.holds(target); });
      if (!std::ranges::binary_search(part->code, target, {}, &Decoded::address))
        throw Error(fmt::format("it jumps into the middle of an instruction, at {:#x}", target));
    }
    code_.start = first.front().address;
    if (const auto target = targets_.lower_bound(code_.start); target != targets_.end())
      code_.first_target = *target;
    code_.cheap_entry = cheap_entry(first);
    // Its computed jumps are then the only way to some of its own code, as in an interpreter.
    if (has_unreached_code(first))
      std::erase_if(code_.exits, [this](const FunctionCode::Exit& exit) {
        return at(exit.address).is == Flow::computed_jump;
      });
    refuse_unless_probeable(code_.entry);
    for (const FunctionCode::Exit& exit : code_.exits) refuse_unless_probeable(exit.address);
    return std::move(code_);
  }

 private:
  [[nodiscard]] bool is_known(std::uint64_t address) const {
    return std::ranges::any_of(parts_, [address](const Part& part) { return part.holds(address); });
  }

  // An instruction starts there.
  [[nodiscard]] const Decoded& at(std::uint64_t address) const {
    const auto part =
        std::ranges::find_if(parts_, [address](const Part& each) { return each.holds(address); });
    return *std::ranges::lower_bound(part->code, address, {}, &Decoded::address);
  }

  // The kernel says so only for a process that has the file loaded, and otherwise sets no probe.
  void refuse_unless_probeable(std::uint64_t address) const {
    if (!at(address).is_probeable)
      throw Error(fmt::format(
          "the kernel sets no probe on its instruction at {:#x}, which has a prefix", address));
  }

  bool has_unreached_code(const std::vector<Decoded>& code) {
    if (std::ranges::count(code, Flow::table_jump, &Decoded::is) != 0) return false;
    bool is_reached = true;
    for (const Decoded& each : code) {
      is_reached = is_reached || targets_.contains(each.address);
      // An exception is caught in code that has a frame.
      if (!is_reached && !each.is_padding &&
          file_.call_frames().frame_address_at(each.address) == kNoFrame)
        return true;
      if (each.is == Flow::ret || each.is == Flow::jump || each.is == Flow::computed_jump)
        is_reached = false;
      else
        is_reached = is_reached || !each.is_padding;
    }
    return false;
  }

  // Without unwind tables it may have none. A hit with a frame is told apart by the stack pointer.
  bool has_frame_at(std::uint64_t address) {
    return file_.call_frames().covers(address) &&
           file_.call_frames().frame_address_at(address) != kNoFrame;
  }

  // Whether a jump there stays in the function as its author wrote it.
  bool leads_to_own_part(const Decoded& jump, bool only_passes_on) {
    const std::string name = file_.symbols().function_at(jump.target);
    if (name.ends_with("@plt") || file_.elf().is_in_stubs(jump.target)) return false;
    const std::string_view symbol = file_.symbols().symbol_at(jump.target);
    // A probe can't tell whether a branch is taken, so what it leads to is followed too.
    return only_passes_on || jump.is == Flow::branch || has_frame_at(jump.address) ||
           symbol.find(".cold") != std::string_view::npos ||
           symbol.find(".part.") != std::string_view::npos;
  }

  void take(const Decoded& each, bool only_passes_on) {
    if (each.is == Flow::ret) code_.exits.push_back({each.address, false});
    if (each.is == Flow::computed_jump && !has_frame_at(each.address))
      code_.exits.push_back({each.address, true});
    if (each.is != Flow::jump && each.is != Flow::branch) return;
    // Unoptimised code may jump to its own end, after a call that never returns.
    if (!is_known(each.target) && is_known(each.target - 1) && has_frame_at(each.address) &&
        file_.symbols().start_of_function(each.target) != each.target) {
      return;
    }
    if (!is_known(each.target) && leads_to_own_part(each, only_passes_on)) {
      if (parts_.size() == kMostParts) throw Error("its code is in too many pieces");
      parts_.push_back(decode_part(file_, each.target));
    }
    if (is_known(each.target)) {
      targets_.insert(each.target);
    } else if (each.is == Flow::jump) {
      code_.exits.push_back({each.address, true, file_.symbols().function_at(each.target)});
    } else {
      throw Error("it leaves by a conditional jump into another library");
    }
  }

  std::uint64_t cheap_entry(const std::vector<Decoded>& first) {
    constexpr std::size_t kFurthest = 12;
    const bool has_table = std::ranges::count(first, Flow::table_jump, &Decoded::is) != 0;
    for (const Decoded& each : std::span(first).first(std::min(first.size(), kFurthest))) {
      if (each.address < code_.entry) continue;
      if (targets_.contains(each.address) || code_.loops_to(each.address) || !each.is_probeable)
        break;
      if (each.is_emulated && file_.call_frames().frame_address_at(each.address))
        return each.address;
      // Where the entries of a table lead is unknown.
      if (each.is != Flow::plain || has_table) break;
    }
    return code_.entry;
  }

  ProbedFile& file_;
  std::vector<Part> parts_;
  std::set<std::uint64_t> targets_;
  bool passes_on_ = false;
  FunctionCode code_;
};

void add_landings(ProbedFile& file, std::uint64_t address, int depth, std::set<std::uint64_t>& seen,
                  std::vector<std::uint64_t>& landings) {
  constexpr int kDeepest = 2;
  if (file.elf().is_in_stubs(address) || !seen.insert(address).second) return;
  try {
    bool has_set_stack = false;
    for (const Decoded& each : decode_part(file, address).code) {
      has_set_stack |= each.sets_stack;
      if (each.is == Flow::computed_jump && has_set_stack) landings.push_back(each.address);
      if (each.is == Flow::ret) has_set_stack = false;
      if ((each.is == Flow::call || each.is == Flow::jump) && each.target != 0 && depth < kDeepest)
        add_landings(file, each.target, depth + 1, seen, landings);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a span that is left unseen says so.
  }
}

}  // namespace

FunctionCode read_function(ProbedFile& file, std::uint64_t start) {
  if (gelf_getclass(file.elf().elf()) != ELFCLASS64) throw Error("it is 32-bit code");
  // It moves a goroutine's stack, and between threads too.
  if (file.elf().section(".go.buildinfo") != nullptr)
    throw Error("Go's calls can't be paired with their returns");
  return Reading(file, start).read();
}

std::vector<std::uint64_t> landings_of(ProbedFile& file, std::uint64_t start) {
  std::vector<std::uint64_t> landings;
  std::set<std::uint64_t> seen;
  add_landings(file, start, 0, seen, landings);
  return landings;
}

}  // namespace lookback::sources
#else
namespace lookback::sources {

FunctionCode read_function(ProbedFile& /*file*/, std::uint64_t /*start*/) {
  throw Error("that needs x86-64, and a build of Lookback with Zydis");
}

std::vector<std::uint64_t> landings_of(ProbedFile& /*file*/, std::uint64_t /*start*/) { return {}; }

}  // namespace lookback::sources
#endif
