/* Takes each argument as a traceparent, and prints the header that it would send on. Then it
 * records many events in a few contexts. */
#include <stdio.h>

#include <lookback/lookback.h>

static void handle(const char* header, int number) {
  LOOKBACK_TRACE(header);
  LOOKBACK_BEGIN("request", &number);
  LOOKBACK_RESUME("request", &number);
  LOOKBACK_EVENT("inside", "n", number);
  puts(lookback_traceparent().text);
  LOOKBACK_END("request", &number);
}

int main(int count, char** arguments) {
  for (int at = 1; at < count; ++at) handle(arguments[at], at);
  handle(NULL, 0);
  LOOKBACK_EVENT("outside");
  for (int round = 0; count == 1 && round < 10; ++round) {
    {
      LOOKBACK_CONTEXT("round", round);
      LOOKBACK_CONTEXT("note", "sixty characters or so, which would fill the ring many times");
      for (int step = 0; step < 5000; ++step) LOOKBACK_EVENT("step", "of", round);
    }
    LOOKBACK_UNTIMED("between");
  }
  return 1;
}
