// LOOKBACK_PANIC: prints the last records when a fatal signal arrives.
#pragma once

namespace lookback::runtime {

void install_panic_handlers() noexcept;

// Gives this thread an alternate stack, unless it has one, so that an overflow can be reported.
void provide_signal_stack() noexcept;
void release_signal_stack() noexcept;

}  // namespace lookback::runtime
