// The traces that viewer/test opens. Its expectations follow from the times here.
#pragma once

#include "answers/script.hpp"

namespace lookback::testing::scenes {

inline const std::string kMarkup =
    "</script><script>document.title='owned'</script><!--<img src=x onerror=alert(1)>"
    "\xff\x1b[2J\t\n\xe2\x80\xae größe";

inline void log(Script& script, Duration at, const std::string& format, const Payload& arguments) {
  script.add(at, samples::log_line(Syntax::braces, format, arguments));
}

// A job of 100us each millisecond for 100ms. Job 50 waits 20ms for the housekeeper's lock.
inline Script server() {
  Script script;
  script.on(41, "main").counter(0ms, "queue.depth", 0).counter(60ms, "queue.depth", 12.5);
  script.by_id(10ms, Kind::begin, "request", UINT64_MAX, Payload().text("path", "/orders"));
  script.counter(80ms, "queue.depth", -3).event(100ms, "shutdown");

  script.on(43, "worker-1").state(0ms, "running");
  for (int id = 1; id < 100; id += id == 50 ? 21 : 1) {
    const Duration start = id * 1ms;
    const Payload fields = Payload().number("id", id).text("customer", id % 2 ? "alder" : "birch");
    script.span(start, start + (id == 50 ? 20ms : 0ms) + 100us, "job", fields);
    script.span(start + 10us, start + 50us, "job.price");
  }
  script.span(50ms + 60us, 70ms + 60us, "ledger.add");
  script.lock_wait(50ms + 70us, 70ms + 50us, "ledger_lock", 45, "Ledger::compact");
  script.state(50ms + 80us, "blocked").state(70ms + 40us, "running");
  script.sample(20ms + 20us, {"price_of", "main"}).sample(30ms + 20us, {"price_of", "main"});

  script.on(44, "worker-2").end(5ms, "warm_up").loss(85ms, 90ms, 1234).begin(99ms, "drain");
  script.by_id(30ms, Kind::end, "request", UINT64_MAX, Payload().number("status", 200));
  for (int retry = 1; retry <= 8; ++retry) {
    log(script, retry * 10ms, "retry {} of {}", Payload().number("a", retry).number("b", 8));
  }

  script.on(45, "housekeeper").state(48ms, "running").span(49ms, 70ms, "ledger.compact");
  for (int tick = 50; tick < 70; ++tick) {
    script.sample(tick * 1ms + 500us, {"std::less", "std::sort", "sort_prices", "Ledger::compact",
                                       "std::invoke", "main"});
  }
  script.unlock(70ms + 30us, "ledger_lock").state(71ms, "preempted").state(75ms, "blocked");
  return script;
}

// Markup, controls and invalid bytes wherever a trace has text.
inline Script hostile() {
  Script script;
  script.on(43, kMarkup).span(0ms, 1ms, kMarkup).counter(0ms, kMarkup, 1);
  script.span(2ms, 9ms, kMarkup, Payload().text(kMarkup, kMarkup).number("after", 7));
  script.sample(3ms, {kMarkup, "__proto__"});
  log(script, 4ms, "said {}", Payload().text("what", kMarkup));
  return script;
}

// Too much for a --limit of 4000: 6,000 jobs of two spans each. Job 1000 has 50 slow steps.
inline Script big() {
  Script script;
  for (int id = 0; id < 6000; ++id) {
    const Duration start = id * 1ms;
    script.span(start, start + (id == 1000 ? 900us : 100us), "job", Payload().number("id", id));
    for (int step = 0; step < (id == 1000 ? 50 : 1); ++step) {
      script.span(start + step * 15us + 5us, start + step * 15us + 15us, "step");
    }
    if (id % 10 == 0) script.sample(start + 1us, {"work", "main"});
    if (id % 3 == 0) script.counter(start, "depth", id == 3003 ? 777 : id % 7);
  }
  log(script, 4500ms, "disk {} is slow", Payload().number("disk", 2));
  return script;
}

// Each of two threads waits for the other's lock, inside a span that never ends.
inline Script deadlock() {
  Script script;
  script.on(43, "left").begin(1ms, "transfer").lock_wait(2ms, {}, "b", 44, "debit");
  script.on(44, "right").begin(2ms, "transfer").lock_wait(3ms, {}, "a", 43, "credit");
  script.on(41, "main").event(0ms, "start").event(50ms, "watchdog");
  return script;
}

// The ring has the last 100ms of a busy thread, and an hour of a quiet one.
inline Script wrapped() {
  Script script;
  script.on(41, "main").event(0ms, "start").on(43, "worker");
  const Origin origin{.pid = 41, .tid = 43};
  const Loss loss{1'000'000, Time(Duration(samples::kMorning) + 1h), "overwritten"};
  script.add(-1s, samples::copy_of(model::LossRecord(&origin, {}, loss).record()));
  for (int id = 0; id < 100; ++id) script.span(1h + id * 1ms, 1h + id * 1ms + 900us, "job");
  return script;
}

// Killed in the middle of a job, after an error.
inline Script killed() {
  Script script;
  script.on(41, "main").event(0ms, "start");
  samples::Sample error = samples::sample_of({.name = "disk.full", .level = Level::error});
  script.on(43, "worker").state(0ms, "running").span(1ms, 2ms, "job").add(30ms, error);
  script.begin(40ms, "job", Payload().number("id", 2)).event(50ms, "step");
  return script.ended(41, {.name = "server",
                           .alive_until = Time(Duration(samples::kMorning) + 50ms),
                           .ending = stream::Ending::killed,
                           .signal = "SIGKILL",
                           .command = "./server --port 80"});
}

// No spans: two CPUs' samples for a second, in which the hottest function has 600 callers.
inline Script compiler() {
  Script script;
  for (int tick = 0; tick < 1000; ++tick) {
    const std::string pass = "pass_" + std::to_string(tick);
    script.on(41, "cc1").sample(tick * 1ms,
                                tick < 600 ? std::vector<std::string>{"lookup", pass, "main"}
                                           : std::vector<std::string>{"parse", "parse", "main"});
    if (tick < 500) script.on(43, "helper").sample(tick * 1ms + 1us, {"emit", "main"});
  }
  return script.event(5ms, "file.done").event(9ms, "file.done");
}

// 12 s, in which one pixel has many records. One job, one value and one warning stand out.
inline Script busy() {
  Script script;
  for (int id = 0; id < 6000; ++id) {
    const Duration start = id * 2ms;
    script.on(43, "worker")
        .span(start, start + (id == 3000 ? 1500us : 9us), "job",
              Payload().number("id", id).number("items", id % 101));
    script.counter(start, "depth", id == 1500 ? 90 : id % 2);
    script.on(44, "logger").event(start, "tick");
  }
  script.add(9001ms, samples::sample_of({.name = "late", .level = Level::warn}));
  script.on(45, "waiter")
      .lock_wait(1s, 2s, "idle_lock", 44, "")
      .lock_wait(3s, 4s, "idle_lock", 44, "");
  script.lock_wait(5s, 5100ms, "cache_lock", 44, "").lock_wait(7s, 9s, "idle_lock", 44, "");
  return script;
}

inline Script crowd() {
  Script script;
  for (std::uint32_t tid = 100; tid < 600; ++tid) {
    script.on(tid, "thread-" + std::to_string(tid)).span(tid * 1ms, tid * 1ms + 1ms, "task");
  }
  return script;
}

}  // namespace lookback::testing::scenes
