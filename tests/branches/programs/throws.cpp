#include <cstdlib>

#include <lookback/lookback.hpp>

namespace shop {

template <class T>
struct Till {
  [[gnu::noinline]] static void refuse(T price) { throw price; }
  [[gnu::noinline]] static void charge(T price) {
    LOOKBACK_EVENT("charged", "price", price);
    refuse(price);
  }
};

// Its frame is larger than those of the calls that the exception leaves.
[[gnu::noinline]] int recover(int price) {
  volatile int room[200];
  room[price] = 0;
  return room[price];
}

}  // namespace shop

int main(int count, char** /*words*/) {
  try {
    shop::Till<int>::charge(count);
  } catch (int price) {
    return shop::recover(price);
  }
  return EXIT_FAILURE;
}
