/* The part of showcase.cpp that is compiled with the hooks for blocks and calls. */
int count_odd(int end);

static int is_odd(int number) { return number % 2; }

int count_odd(int end) {
  int count = 0;
  for (int number = 0; number < end; ++number) {
    if (is_odd(number)) ++count;
  }
  return count;
}
