// Leaves a buffer behind that has one event.
#include <unistd.h>

#include <lookback/lookback.hpp>

int main() {
  LOOKBACK_EVENT("asked", "answer", 42);
  _exit(0);
}
