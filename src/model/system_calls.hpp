// What is known about each system call: its arguments, and what a thread waits for in it. The
// recorder and the reader of LTTng's traces make the same spans from this.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/draft.hpp"
#include "model/views.hpp"

namespace lookback::model {

struct SystemCall {
  static constexpr std::size_t kMostArguments = 6;

  struct Argument {
    enum class Is : char {
      descriptor = 'd',
      folder = 'f',  // a descriptor, or AT_FDCWD
      path = 'p',
      socket_address = 's',  // the next argument is its size
      integer = 'i',
      size = 'n',  // any number of 64 bits
      flags = 'x',
      address = 'a',
    };

    std::string key;
    Is is;
    std::size_t place;  // among the call's arguments, some of which are not recorded
  };

  [[nodiscard]] const Argument* first(Argument::Is is) const;

  std::string name;
  std::vector<Argument> arguments{};
  WaitKind wait = WaitKind::descriptor;
  bool sends = false;  // it may deliver a packet to a socket of this machine
  EventType begin{};   // both without their fields
  EventType end{};
};

// It lasts as long as the program. One that is not in the table has six plain arguments.
const SystemCall& system_call_named(std::string_view name);

// The error number in what the kernel returns, or 0.
inline int error_in(std::int64_t result) {
  constexpr std::int64_t kLastError = -4095;
  return result < 0 && result >= kLastError ? static_cast<int>(-result) : 0;
}

// For an argument that is neither a path nor a socket's address.
void add_number(Draft& draft, const SystemCall::Argument& argument, std::uint64_t value);
// The fields of a call's end: "result", and "error" if it failed.
void add_result(Draft& draft, std::int64_t result);

}  // namespace lookback::model
