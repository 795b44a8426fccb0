#include "symbols/frame_pointers.hpp"

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::symbols {
namespace {

constexpr std::uint64_t kWord = sizeof(std::uint64_t);

#if defined(__x86_64__)
constexpr bool kReadsInstructions = true;
#else
constexpr bool kReadsInstructions = false;
#endif

std::optional<std::uint64_t> entry_of(Module& module, std::uint64_t address) {
  if (!kReadsInstructions || module.symbols() == nullptr) return std::nullopt;
  return module.symbols()->start_of_symbol(address);
}

}  // namespace

Step step_by_frame_pointer(const StackCopy& stack, Registers& registers) {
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

std::span<const std::uint64_t> return_addresses_from(const StackCopy& stack,
                                                     std::uint64_t first_frame,
                                                     std::uint64_t frame) {
  std::span<const std::uint64_t> rest = stack.return_addresses;
  for (std::uint64_t at = first_frame; at != frame; rest = rest.subspan(1)) {
    const auto outer = stack.word_at(at);
    const auto return_address = stack.word_at(at + kWord);
    if (rest.empty() || !outer || !return_address ||
        ((*return_address ^ rest.front()) & kAddressMask) != 0) {
      return {};
    }
    at = *outer;
  }
  return rest;
}

bool has_set_frame_pointer(Module& module, std::uint64_t address) {
  constexpr std::string_view kBranchTarget = "\xF3\x0F\x1E\xFA";  // endbr64
  constexpr std::string_view kSave = "\x55";                      // push %rbp
  constexpr std::string_view kSet = "\x48\x89\xE5";               // mov %rsp, %rbp
  const auto entry = entry_of(module, address);
  if (!entry) return false;
  const std::string_view code = base::text_of(module.code_at(*entry));
  const std::size_t save = code.starts_with(kBranchTarget) ? kBranchTarget.size() : 0;
  // A compiler may put other instructions between the two.
  const std::size_t set = code.find(kSet);
  return code.substr(save).starts_with(kSave) && set != std::string_view::npos &&
         address >= *entry + set + kSet.size();
}

bool returns_from(Module& module, std::uint64_t address, std::uint64_t return_address) {
  constexpr std::size_t kCallSize = 5;
  constexpr std::byte kCall{0xE8};
  const auto entry = entry_of(module, address);
  if (!entry || !entry_of(module, return_address - kCallSize)) return false;
  const ByteView code = module.code_at(return_address - kCallSize);
  return code.size() >= kCallSize && code.front() == kCall &&
         return_address + static_cast<std::uint64_t>(base::load<std::int32_t>(&code[1])) == *entry;
}

}  // namespace lookback::symbols
