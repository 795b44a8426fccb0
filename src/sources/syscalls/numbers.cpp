#include "sources/syscalls/numbers.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <vector>

namespace lookback::sources {
namespace {

constexpr NumberedCall kNumberedCalls[] = {
#include "system_call_numbers.inc"
};

constexpr std::int64_t kNumbers = 1024;

const model::SystemCall& look_up_call(std::int64_t number) {
  const auto* const known = std::ranges::find(kNumberedCalls, number, &NumberedCall::number);
  return model::system_call_named(known != std::end(kNumberedCalls) ? std::string(known->name)
                                                                    : std::to_string(number));
}

}  // namespace

std::span<const NumberedCall> numbered_calls() { return kNumberedCalls; }

const model::SystemCall& call_numbered(std::int64_t number) {
  thread_local std::vector<const model::SystemCall*> calls(kNumbers);
  // A program can pass any number, and each name takes memory for good.
  if (number < 0 || number >= kNumbers) return model::system_call_named("invalid");
  const model::SystemCall*& call = calls[static_cast<std::size_t>(number)];
  return *(call != nullptr ? call : call = &look_up_call(number));
}

}  // namespace lookback::sources
