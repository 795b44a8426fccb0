// A C++ provider. Its fields use a type that callers only know by name, and one of its events is an
// instance of another provider's class.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "shop.h"

#if !defined(TESTS_LTTNG_SHOP_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#ifndef TESTS_LTTNG_SHOP_H
#define TESTS_LTTNG_SHOP_H
struct Order;
const Order& sample_order();
#endif

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(shop, order,
  LTTNG_UST_TP_ARGS(const Order&, order),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_string(item, order.item().c_str())
                      lttng_ust_field_integer(Order::Size, size, order.size)
                      lttng_ust_field_unused_nowrite(order)))

LTTNG_UST_TRACEPOINT_EVENT(shop, rows,
  LTTNG_UST_TP_ARGS(const uint32_t*, rows, size_t, count),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_sequence_network(uint32_t, rows, rows, size_t, count)
                      lttng_ust_field_array(uint32_t, head, rows, 2)))

LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(modern, pair, shop, borrowed,
  LTTNG_UST_TP_ARGS(int, key, bool, flag))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
