// Finds the functions that interposed ones stand in front of.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define LOOKBACK_INTERPOSE extern "C" [[gnu::visibility("default")]]
#define LOOKBACK_CALLER __builtin_return_address(0)

// Exports a wrapper under a second name, such as the one for large files, which is the same
// function on a 64-bit machine.
#define LOOKBACK_ALIAS(alias, function) \
  asm(".globl " #alias "\n.type " #alias ", %function\n.set " #alias ", " #function)

// The next definition of a function of libc. Each use adds a Symbol to a list that the linker
// gathers, for look_up_listed().
#define LOOKBACK_NEXT(function, ...)                                                           \
  (__extension__({                                                                             \
    [[gnu::section("lookback_next"),                                                           \
      gnu::used]] constinit static ::lookback::preload::Symbol symbol(#function __VA_OPT__(, ) \
                                                                          __VA_ARGS__);        \
    reinterpret_cast<decltype(&function)>(symbol.get());                                       \
  }))

namespace lookback::preload {

// Looks up every Symbol of the library: in its constructor, or at a call that comes before that.
// Any later, dlsym would free the program's pending dlerror() text, perhaps from within that very
// free. So it comes before the library's other constructors, whose look-ups may fail.
[[gnu::constructor(101)]] void look_up_all();

class alignas(32) Symbol {
 public:
  constexpr explicit Symbol(const char* name, const char* version = nullptr)
      : name_(name), version_(version) {}

  [[gnu::always_inline]] void* get() {
    if (!is_known()) [[unlikely]] {
      look_up_all();
    }
    return function_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_known() const {
    return function_.load(std::memory_order_relaxed) != nullptr;
  }

  void look_up(void* from = RTLD_NEXT) {
    if (is_known()) return;
    void* found = version_ != nullptr ? dlvsym(from, name_, version_) : nullptr;
    if (found == nullptr) found = dlsym(from, name_);
    function_.store(found, std::memory_order_relaxed);
  }

 private:
  const char* name_;
  const char* version_;
  std::atomic<void*> function_{nullptr};
};

// A Symbol that is not in the linker's list.
template <typename Function>
class Next : public Symbol {
 public:
  using Symbol::Symbol;

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return reinterpret_cast<Function*>(get())(arguments...);
  }
};

template <typename... Functions>
void look_up(Next<Functions>&... functions) {
  (functions.look_up(), ...);
}

extern "C" [[gnu::visibility("hidden")]] Symbol first_listed[] asm("__start_lookback_next");
extern "C" [[gnu::visibility("hidden")]] Symbol end_of_listed[] asm("__stop_lookback_next");

inline void look_up_listed(void* from = RTLD_NEXT) {
  for (Symbol* symbol = first_listed; symbol != end_of_listed; ++symbol) symbol->look_up(from);
}

}  // namespace lookback::preload
