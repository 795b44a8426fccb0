#include <lookback/lookback.hpp>

static_assert(__cplusplus == 201703L, "recording asks for C++17 and no more");

int main() { LOOKBACK_EVENT("consumer.hello", "answer", 42); }
