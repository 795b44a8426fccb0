// Sites that are named after their function, and scopes in a constexpr function.
#include <csetjmp>
#include <type_traits>

#include <lookback/lookback.hpp>

namespace {

void parse(int size) {
  LOOKBACK_SPAN(__func__, "size", size);
  LOOKBACK_COUNTER(__FUNCTION__, size);
}

template <class T>
struct Box {
  static void open() { LOOKBACK_EVENT(__PRETTY_FUNCTION__, "size", sizeof(T)); }
  static void close() { LOOKBACK_SPAN(__func__); }
};

#if __cplusplus >= 202002L
constexpr int twice(int number) {
  if (!std::is_constant_evaluated()) {
    LOOKBACK_CONTEXT("number", number);
    LOOKBACK_SPAN(__func__);
    return 2 * number;
  }
  return number + number;
}
static_assert(twice(2) == 4);
#else
int twice(int number) {
  LOOKBACK_CONTEXT("number", number);
  LOOKBACK_SPAN(LOOKBACK_FUNCTION);
  return 2 * number;
}
#endif

std::jmp_buf landing;

}  // namespace

// It must draw no -Wclobbered.
void land(void (*work)()) {
  LOOKBACK_CONTEXT("landing", true);
  LOOKBACK_SPAN("land");
  if (setjmp(landing) == 0) work();
}

int main(int count, char** /*arguments*/) {
  parse(3);
  Box<short>::open();
  Box<short>::close();
  return twice(count) - 2;
}
