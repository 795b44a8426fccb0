// Scenarios about options, switches, channels and contexts.
#include <pthread.h>
#include <sched.h>

#include <cerrno>
#include <cstring>

#include "scenario.hpp"
#include "tick.hpp"

namespace scenario {
namespace {

SCENARIO(levels) {
  LOOKBACK_EVENT("db.query");
  LOOKBACK_EVENT_AT(debug, "db.plan");
  LOOKBACK_EVENT_AT(trace, "db.row");
  LOOKBACK_EVENT("net.read");
  LOOKBACK_LOG(warn, "first");
  LOOKBACK_LOG(warn, "second");
}

// Says how many arguments were evaluated.
SCENARIO(side_effects) {
  int evaluated = 0;
  for (int round = 0; round < 2; ++round) {
    LOOKBACK_EVENT_AT(trace, "event", "n", ++evaluated);
    LOOKBACK_SPAN_AT(trace, "span", "n", ++evaluated);
    LOOKBACK_COUNTER_AT(trace, "counter", ++evaluated);
    LOOKBACK_LOG(trace, "{}", ++evaluated);
    LOOKBACK_PRINTF(trace, "%d", ++evaluated);
    LOOKBACK_BEGIN_AT(trace, "request", 1, "n", ++evaluated);
    LOOKBACK_END_AT(trace, "request", ++evaluated);
  }
  say(std::to_string(evaluated));
}

SCENARIO(keeps_errno) {
  const std::string text(100'000, 'e');
  for (std::uint64_t n = 0; n < 2000; ++n) {
    errno = EDOM;
    {
      RECORD_TICK(0U, n);
      LOOKBACK_SPAN("span");
      LOOKBACK_CONTEXT("n", n);
      LOOKBACK_EVENT("long", "text", text);
      LOOKBACK_PRINTF(info, "%d", errno);
    }
    REQUIRE(errno == EDOM);
  }
  REQUIRE(lookback::snapshot("no/such/folder") != 0 && errno == EDOM);
}

void audit_then_flood() {
  LOOKBACK_EVENT("audit.login", "user", "a rather long name");
  for (std::uint64_t n = 0; n < 20'000; ++n) RECORD_TICK(0U, n);
  LOOKBACK_EVENT("audit.logout");
}

SCENARIO(audited) { audit_then_flood(); }

SCENARIO(audited_by_options) {
  lookback::Options options;
  options.size = 64 << 10;
  options.channels = {
      {.name = "audit", .events = "audit.*", .size = 16 << 10, .context = "errno", .max_field = 8}};
  REQUIRE(lookback::start(options) == 0);
  audit_then_flood();
}

// DIR. Says what start() gave.
SCENARIO(with_options) {
  lookback::Options options;
  options.dir = argument(0);
  options.enable = "-*,db.row";
  options.keep = lookback::Keep::always;
  say(std::to_string(lookback::start(options)));
  levels();
}

SCENARIO(start_mistakes) {
  REQUIRE(lookback::start({.context = "colour"}) == EINVAL);
  REQUIRE(lookback::start({.channels = {{.name = "no spaces"}}}) == EINVAL);
  // As a program built against an older, shorter struct passes it.
  const lookback_options older{offsetof(lookback_options, context),
                               nullptr,
                               "db.row",
                               "not to be read",
                               nullptr,
                               0,
                               0,
                               0,
                               0,
                               0,
                               0,
                               nullptr};
  REQUIRE(lookback_start(&older) == 0);
  REQUIRE(lookback::start({.enable = "-*"}) == EALREADY);
  levels();
}

SCENARIO(snapshot_to) {
  LOOKBACK_EVENT("before", "text", "saved");
  say(std::to_string(lookback::snapshot(argument(0))));
  LOOKBACK_EVENT("after");
}

[[gnu::noinline]] void record_with_built_ins() {
  errno = ENOTTY;
  LOOKBACK_EVENT("here", "returns_to", __builtin_return_address(0), "own_cpu", sched_getcpu());
}

SCENARIO(built_in_contexts) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<unsigned>(sched_getcpu()), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  pthread_setname_np(pthread_self(), "worker");
  record_with_built_ins();
  LOOKBACK_EVENT("elsewhere");
}

void nest_contexts(int depth) {
  LOOKBACK_CONTEXT("depth", depth);
  if (depth < 20) return nest_contexts(depth + 1);
  LOOKBACK_EVENT("deep");
}

SCENARIO(scoped_contexts) {
  LOOKBACK_EVENT("before");
  {
    LOOKBACK_CONTEXT("tenant", std::string("a temporary, which is copied"));
    LOOKBACK_EVENT("outer");
    {
      LOOKBACK_CONTEXT("tenant", "inner");
      LOOKBACK_CONTEXT("request", 7);
      LOOKBACK_EVENT("inner");
      std::thread([] { LOOKBACK_EVENT("other_thread"); }).join();
    }
    LOOKBACK_EVENT("outer_again");
  }
  nest_contexts(1);
  LOOKBACK_EVENT("after");
}

void add_context(const char* key, lookback_code type, const char* events,
                 std::size_t (*read)(void*, void*, std::size_t)) {
  lookback_field field{};
  field.struct_size = sizeof field;
  field.key = key;
  field.type = type;
  const lookback_context context{sizeof context, &field, read, nullptr, events, nullptr};
  REQUIRE(lookback_add_context(&context) == 0);
}

// COUNT
SCENARIO(callback_contexts) {
  static std::uint32_t calls;
  add_context("call", LOOKBACK_TYPE_U32, nullptr, [](void*, void* out, std::size_t) {
    LOOKBACK_EVENT("in_callback", "call", calls);
    std::memcpy(out, &calls, sizeof calls);
    ++calls;
    return sizeof calls;
  });
  add_context("growing", LOOKBACK_TYPE_TEXT, "work", [](void*, void* out, std::size_t capacity) {
    std::memset(out, 'g', std::min<std::size_t>(calls, capacity));
    return std::size_t{calls};
  });
  for (std::uint64_t n = 0; n < number(0); ++n) LOOKBACK_EVENT("work", "n", n);
  LOOKBACK_EVENT("rest");
}

}  // namespace
}  // namespace scenario
