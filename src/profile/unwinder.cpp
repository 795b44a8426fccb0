#include "profile/unwinder.hpp"

#include <link.h>

#include <algorithm>

#include "runtime/stacks.hpp"

// The linker defines this at the library's first byte. Its _DYNAMIC comes after all its code.
extern "C" [[gnu::visibility("hidden")]] const char library_start[] asm("__ehdr_start");

namespace lookback::profile {
namespace {

constexpr std::uint64_t kWord = 8;

bool is_own_code(std::uint64_t address) noexcept {
  return address >= reinterpret_cast<std::uintptr_t>(library_start) &&
         address < reinterpret_cast<std::uintptr_t>(_DYNAMIC);
}

// Where the registers of an interrupted thread are, from the stack pointer of the trampoline.
#if defined(__x86_64__)
constexpr std::uint64_t kSaved = offsetof(ucontext_t, uc_mcontext.gregs);
constexpr std::uint64_t kSavedPc = kSaved + REG_RIP * kWord;
constexpr std::uint64_t kSavedSp = kSaved + REG_RSP * kWord;
constexpr std::uint64_t kSavedFp = kSaved + REG_RBP * kWord;
#else
constexpr std::uint64_t kSaved = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
constexpr std::uint64_t kSavedPc = kSaved + 32 * kWord;
constexpr std::uint64_t kSavedSp = kSaved + 31 * kWord;
constexpr std::uint64_t kSavedFp = kSaved + 29 * kWord;
#endif

// `on_word(address, value)` is told of each word that decides the next frame.
template <class OnWord>
class Walk {
 public:
  Walk(const Registers& registers, Readable memory, OnWord on_word) noexcept
      : at_(registers), memory_(memory), on_word_(on_word), rule_(rule_at(registers.pc)) {}

  // Inside the frame's present instruction.
  [[nodiscard]] std::uint64_t address() const noexcept { return at_.pc - (is_exact_ ? 0 : 1); }
  [[nodiscard]] std::uint64_t sp() const noexcept { return at_.sp; }
  [[nodiscard]] std::uint8_t module() const noexcept { return rule_.module; }
  [[nodiscard]] bool is_whole() const noexcept { return is_whole_; }
  [[nodiscard]] bool has_table() const noexcept { return rule_.cfa != Rule::Cfa::no_table; }

  // The last word that `on_word` is told of is the new frame's address.
  [[gnu::always_inline]] bool step() noexcept {
    const bool is_signal = rule_.cfa == Rule::Cfa::signal;
    is_whole_ = rule_.cfa == Rule::Cfa::outermost;
    if (is_signal ? !step_over_signal() : !step_over_call()) return false;
    at_.pc &= ring::kAddressMask;
    is_whole_ = at_.pc == 0 && !is_signal;
    is_exact_ = is_signal;
    rule_ = rule_at(address());
    return at_.pc != 0;
  }

 private:
  [[gnu::always_inline]] bool read(std::uint64_t address, std::uint64_t& value) noexcept {
    if (address % kWord != 0 || !memory_.covers(address, kWord)) return false;
    value = *reinterpret_cast<const volatile std::uint64_t*>(address);
    on_word_(address, value);
    return true;
  }

  // A saved frame pointer is read only when a frame needs it. Elsewhere it may hold anything.
  [[gnu::always_inline]] bool load_fp() noexcept {
    return fp_place_ == 0 || read(std::exchange(fp_place_, 0), at_.fp);
  }

  bool step_over_signal() noexcept {
    const std::uint64_t frame = at_.sp;
    fp_place_ = frame + kSavedFp;
#if defined(__aarch64__)
    if (!read(fp_place_ + kWord, at_.link)) return false;
#endif
    return read(frame + kSavedSp, at_.sp) && read(frame + kSavedPc, at_.pc);
  }

  [[gnu::always_inline]] bool step_over_call() noexcept {
    using Cfa = Rule::Cfa;
    Rule rule = rule_;
    if (rule.cfa == Cfa::no_table) rule = Rule{2 * kWord, Cfa::from_fp, false, -1, -1, 0};
    if (rule.cfa < Cfa::from_sp) return false;
    const bool needs_fp = rule.cfa == Cfa::from_fp || rule.cfa == Cfa::at_fp ||
                          rule.frame_pointer == Rule::kAtFramePointer;
    if (needs_fp && !load_fp()) return false;
    const bool is_by_sp = rule.cfa == Cfa::from_sp || rule.cfa == Cfa::at_sp;
    std::uint64_t cfa = (is_by_sp ? at_.sp : at_.fp) + static_cast<std::uint64_t>(rule.offset);
    if (rule.cfa >= Cfa::at_sp && !read(cfa, cfa)) return false;
    cfa += rule.adds_word ? kWord : 0;
    const std::uint64_t place = cfa + static_cast<std::uint64_t>(rule.return_address) * kWord;
    if (rule.frame_pointer == Rule::kAtFramePointer) {
      fp_place_ = at_.fp;
    } else if (rule.frame_pointer != Rule::kUnchanged) {
      fp_place_ = place + static_cast<std::uint64_t>(rule.frame_pointer) * kWord;
    }
    // A stack only goes upwards, which also ends a walk that has gone astray.
    const std::uint64_t below = std::exchange(at_.sp, cfa);
    if (rule.return_address != 0) return cfa > below && read(place, at_.pc);
    at_.pc = std::exchange(at_.link, 0);
    return is_exact_ && cfa >= below && at_.pc != 0;
  }

  Registers at_;
  std::uint64_t fp_place_ = 0;  // where the frame pointer is, unless that is in `at_`
  Readable memory_;
  OnWord on_word_;
  Rule rule_;
  bool is_exact_ = true;  // the program counter is not a return address
  bool is_whole_ = false;
};

constexpr auto kIgnoreWord = [](std::uint64_t, std::uint64_t) {};

template <class Count>
void add_to(std::span<ring::EntryOffset> modules, Count& count, ring::EntryOffset module) noexcept {
  if (module != ring::EntryOffset::none && count < modules.size() &&
      std::ranges::count(modules.first(count), module) == 0) {
    modules[count++] = module;
  }
}

}  // namespace

Registers Registers::of(const ucontext_t& interrupted) noexcept {
  const mcontext_t& saved = interrupted.uc_mcontext;
#if defined(__x86_64__)
  return {static_cast<std::uint64_t>(saved.gregs[REG_RIP]),
          static_cast<std::uint64_t>(saved.gregs[REG_RSP]),
          static_cast<std::uint64_t>(saved.gregs[REG_RBP]), 0};
#else
  return {saved.pc, saved.sp, saved.regs[29], saved.regs[30]};
#endif
}

Registers Registers::after_wild_call() const noexcept {
  Readable memory;
  if (memory.covers(pc, 1)) return *this;
#if defined(__x86_64__)
  if (!memory.covers(sp, kWord)) return *this;
  return {*reinterpret_cast<const std::uint64_t*>(sp) - 1, sp + kWord, fp, 0};
#else
  return {link - 1, sp, fp, 0};
#endif
}

Readable Readable::stack_from(std::uint64_t sp) noexcept {
  Readable memory;
  if (runtime::is_on_threads_stack(sp)) {
    memory.start_ = sp;
    memory.end_ = runtime::top_of_threads_stack();
  }
  return memory;
}

[[gnu::noinline]] bool Readable::probe(std::uint64_t address, std::uint64_t size) noexcept {
  const ring::KeepErrno keep;
  const std::uint64_t start = address / ring::page_size() * ring::page_size();
  const std::uint64_t end = ring::round_up(address + size, ring::page_size());
  if (end <= start || !runtime::is_readable(start, end)) return false;
  if (start < start_ || start > end_) start_ = start;
  end_ = end;
  return true;
}

Stack::Stack(const Registers& registers, Readable memory) noexcept {
  Walk walk(registers, memory, kIgnoreWord);
  starts_in_library_ = is_own_code(walk.address());
  std::uint8_t module = 0;
  // A signal frame may lead anywhere, and so round in a circle.
  std::size_t steps = 2 * kMaxFrames;
  do {
    if (is_own_code(walk.address())) {
      is_inside_wrapper_ = is_inside_wrapper_ || count_ != 0;
      continue;
    }
    addresses_[count_++] = walk.address() + 1;
    if (walk.module() != 0 && (walk.module() != module || module == UINT8_MAX))
      add_module(module_numbered(module = walk.module(), walk.address()));
  } while (count_ < kMaxFrames && --steps != 0 && walk.step());
  if (!walk.is_whole()) addresses_[count_++] = 0;
}

void Stack::add_module(ring::EntryOffset module) noexcept {
  add_to(modules_, module_count_, module);
}

[[gnu::noinline]] void learn_stack(std::uint64_t base, ring::KnownStack& stack) noexcept {
  stack.base = base;
  stack.frames = stack.count = stack.module_count = 0;
  bool is_full = false;
  bool was_stored = false;
  // The words are read again later without a probe. A frame pointer that no table vouches for may
  // lead to memory that is gone by then, such as the stack of the fiber that made this one.
  bool is_guess = false;
  const std::uint64_t top =
      runtime::is_on_threads_stack(base) ? runtime::top_of_threads_stack() : 0;
  const Registers registers = Registers::here();
  Walk walk(registers, Readable::stack_from(registers.sp),
            [&](std::uint64_t address, std::uint64_t value) {
              was_stored = false;
              // What is below the base is this library's, unless the walk has left for another
              // stack.
              if (address < base && stack.frames == 0) return;
              is_full = is_full || stack.count == ring::KnownStack::kMaxWords ||
                        address - base > UINT32_MAX || (is_guess && address >= top);
              if (is_full) return;
              stack.offsets[stack.count] = static_cast<std::uint32_t>(address - base);
              stack.words[stack.count++] = value;
              was_stored = true;
            });
  std::uint8_t module = 0;
  while (walk.step() && !is_full) {
    is_guess = is_guess || !walk.has_table();
    if (!was_stored || is_own_code(walk.address())) continue;
    stack.frames |= std::uint64_t{1} << (stack.count - 1);
    if (walk.module() != 0 && (walk.module() != module || module == UINT8_MAX)) {
      add_to(stack.modules, stack.module_count,
             module_numbered(module = walk.module(), walk.address()));
    }
  }
  stack.is_cut = is_full || !walk.is_whole() ? 1 : 0;
}

[[gnu::noinline]] bool is_inside_frame(std::uint64_t address, std::uint64_t function) noexcept {
  Walk walk(Registers::here(), Readable(), kIgnoreWord);
  for (int steps = 0; steps < 1024; ++steps) {
    const std::uint64_t bottom = walk.sp();
    const bool is_own = is_own_code(walk.address()) && function_at(walk.address()) == function;
    if (!walk.step()) break;
    if (is_own && address >= bottom && address < walk.sp()) return true;
  }
  return false;
}

}  // namespace lookback::profile
