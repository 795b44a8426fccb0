// Call stacks, with their symbols. Part of the reader library (C++20).
//
//   for (const Stack* at = record.stack; at != nullptr; at = at->caller) use(at->frame->function);
#pragma once

#include <cstdint>
#include <string_view>

namespace lookback {

// One function's part in a stack. An address in inlined code has a frame for each function.
struct Frame {
  // Demangled, without parameters. Where no name is known, a place such as "libz.so.1+0x2f10".
  std::string_view function{};
  std::string_view file{};      // empty where unknown
  std::uint32_t line = 0;       // of the instruction, or in a caller of the call; 0 where unknown
  std::string_view module{};    // the path of the program or library
  std::string_view build_id{};  // in hexadecimal
  std::uint64_t offset = 0;     // the address as the module was linked
  bool inlined = false;         // into the next frame outwards

  bool operator==(const Frame&) const = default;
};

// The innermost frame and all that called it. Stacks share their outer parts.
struct Stack {
  const Frame* frame = nullptr;
  const Stack* caller = nullptr;  // null for the outermost
  bool truncated = false;         // there were more frames beyond the outermost
};

// These give the one shared copy, which lives as long as the program, as does the text in it. So
// equal frames and stacks have equal addresses, whichever source they came from. Thread-safe.
const Frame& intern(const Frame& frame);
// Its frame and its caller are interned already. With a caller, `truncated` is the caller's.
const Stack& intern(const Stack& stack);

}  // namespace lookback
