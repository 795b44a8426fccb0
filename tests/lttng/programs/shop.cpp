// Does what each line of its input says, and answers with a line.
#include <arpa/inet.h>

#include <array>
#include <string_view>

#include "shop.h"

#define LTTNG_UST_TRACEPOINT_DEFINE
#include "modern.h"

namespace {

int evaluated = 0;

// Before the provider's own constructor, where the order of linking allows.
__attribute__((constructor(101))) void early() { lttng_ust_tracepoint(modern, first, -1, false); }

void record_rows() {
  static std::array<uint32_t, 5000> rows;
  for (uint32_t at = 0; at < rows.size(); ++at) rows[at] = htonl(at);
  lttng_ust_tracepoint(shop, rows, rows.data(), rows.size());
  lttng_ust_tracepoint(shop, rows, nullptr, 3);
  lttng_ust_tracepoint(shop, rows, rows.data(), 2);
}

}  // namespace

int main() {
  for (std::array<char, 32> line{}; fgets(line.data(), line.size(), stdin) != nullptr;) {
    const std::string_view order = line.data();
    if (order == "order\n") lttng_ust_tracepoint(shop, order, sample_order());
    if (order == "rows\n") record_rows();
    if (order == "abort\n") abort();
    for (int key = 0; order == "keys\n" && key < 4; ++key) {
      lttng_ust_tracepoint(shop, borrowed, (++evaluated, key), true);
    }
    printf("%d %d\n", lttng_ust_tracepoint_enabled(shop, borrowed), evaluated);
    fflush(stdout);
  }
}
