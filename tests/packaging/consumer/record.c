#include <lookback/lookback.h>

int main(void) {
  const int answer = 42;
  LOOKBACK_EVENT("consumer.hello", "answer", answer);
  return 0;
}
