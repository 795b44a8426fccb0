#include <string>

struct Order {
  enum class Size : short { small = -1, large = 1 };

  [[nodiscard]] std::string item() const { return std::string(40, letter); }

  Size size;
  char letter;
};

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "shop.h"

const Order& sample_order() {
  static const Order order{Order::Size::small, 'x'};
  return order;
}
