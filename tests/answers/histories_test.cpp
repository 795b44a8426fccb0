// Makes up random histories, and keeps a table of what each thread does in each microsecond. Every
// command must give the totals of that table.
#include <random>

#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

using Sums = std::map<std::string, std::int64_t>;  // of nanoseconds

constexpr int kTicks = 1500;
constexpr std::int64_t kTick = 1000;
const std::array<std::string, 3> kSpanNames{"parse", "query", "reply"};
const std::array<std::string, 3> kStates{"running", "preempted", "blocked"};

Sums with_keys(const Sums& all, std::span<const std::string> keys) {
  Sums some;
  for (const std::string& key : keys) some[key] = all.contains(key) ? all.at(key) : 0;
  return some;
}

// One source. Each thread lives in a span of its own name, and may end in any state.
class History {
 public:
  History(std::mt19937& random, Duration start, const std::string& name)
      : random_(random), start_(start) {
    if (below(2) == 0) {
      lost_from_ = below(kTicks - 100);
      lost_until_ = lost_from_ + below(100);
      script.loss(at(lost_from_), at(lost_until_), 1, /*of_kernel=*/true);
    }
    for (std::uint32_t tid = 50; tid < 52; ++tid) add_thread(tid, name + std::to_string(tid));
  }

  Script script;
  Sums spans;
  Sums scheduled;
  Sums holders;
  Sums sampled;
  std::map<std::string, Sums> lives;  // the states that `explain` should give

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  [[nodiscard]] Duration at(int tick) const { return start_ + Duration(tick * kTick); }

  void add_thread(std::uint32_t tid, const std::string& life) {
    std::map<int, std::string> switches;
    std::vector<bool> waits(kTicks);
    std::vector<std::pair<int, std::string>> open{{0, life}};
    const auto close = [&](int tick) {
      script.span(at(open.back().first), at(tick), open.back().second);
      spans[open.back().second] += (tick - open.back().first) * kTick;
      open.pop_back();
    };
    script.on(tid, "worker");
    for (int tick = 1; tick < kTicks - 200; tick += 1 + below(30)) {
      const int action = below(10);
      if (action < 2) {
        open.emplace_back(tick, kSpanNames.at(random_() % 3));
      } else if (action < 4 && open.size() > 1) {
        close(tick);
      } else if (action < 8) {
        switches[tick] = kStates.at(random_() % 3);
      } else if (action == 8) {
        script.sample(at(tick), {open.back().second}, "cycles", 7);
        sampled[open.back().second] += 7;
      } else {
        const int until = add_wait(tid, tick);
        switches[tick + 1] = "blocked";
        switches[until - 1] = "running";
        for (; tick < until; ++tick) waits.at(static_cast<std::size_t>(tick)) = true;
      }
    }
    while (!open.empty()) close(kTicks + 1 - static_cast<int>(open.size()));

    std::string state = "unknown";
    for (int tick = 0; tick < kTicks; ++tick) {
      if (tick == lost_from_) state = "unknown";
      if (switches.contains(tick) && (tick < lost_from_ || tick > lost_until_)) {
        script.state(at(tick), state = switches[tick]);
      }
      scheduled[state] += kTick;
      lives[life][waits.at(static_cast<std::size_t>(tick)) ? "lock" : state] += kTick;
    }
  }

  // The lock passes through up to three hands. Gives the end of the wait.
  int add_wait(std::uint32_t tid, int from) {
    const std::string lock = "lock" + std::to_string(tid);
    int tick = from;
    for (int holder = 0, count = 1 + below(3); holder < count; ++holder) {
      const int held = 3 + below(30);
      const std::string function = "hold" + std::to_string(holder);
      script.on(static_cast<std::uint32_t>(60 + holder), "keeper")
          .unlock(at(tick += held), lock, {function});
      holders[function] += held * kTick;
    }
    script.on(tid, "worker").lock_wait(at(from), at(tick + 2), lock, 60, "hold0");
    return tick + 2;
  }

  std::mt19937& random_;
  Duration start_;
  int lost_from_ = kTicks;
  int lost_until_ = kTicks;
};

class RandomHistories : public Exports, public ::testing::WithParamInterface<unsigned> {
 protected:
  [[nodiscard]] Sums folded(const Arguments& view) const {
    Sums sums;
    std::istringstream lines(text_of(join({"profile", "a", "b", "--folded"}, view)));
    for (std::string line; std::getline(lines, line);) {
      const std::string stack = line.substr(0, line.rfind(' '));
      sums[stack.find("[mutex") != std::string::npos ? "lock" : stack] +=
          std::stoll(line.substr(stack.size()));
    }
    return sums;
  }

  [[nodiscard]] Sums of_chrome() const {
    export_as("chrome", {"a", "b"});
    Sums sums;
    for (const Json& event : those_with(read_chrome(), "ph", "X")) {
      sums[event.at("name")] += std::llround(event.at("dur").get<double>() * 1000);
    }
    return sums;
  }

  // The slices of a track nest, once they are in time order.
  [[nodiscard]] Sums of_perfetto() const {
    export_as("perfetto", {"a", "b"});
    std::multimap<std::int64_t, Json> events;
    for (const Json& packet : repeated(read_perfetto(), "packet")) {
      for (const Json& event : repeated(packet, "track_event"))
        events.emplace(std::stoll(scalar(packet, "timestamp")), event);
    }
    Sums sums;
    std::map<std::string, std::vector<std::pair<std::string, std::int64_t>>> tracks;
    for (const auto& [time, event] : events) {
      auto& open = tracks[scalar(event, "track_uuid")];
      if (scalar(event, "type").ends_with("BEGIN")) open.emplace_back(scalar(event, "name"), time);
      if (!scalar(event, "type").ends_with("END")) continue;
      sums[open.at(open.size() - 1).first] += time - open.back().second;
      open.pop_back();
    }
    return sums;
  }

  [[nodiscard]] Sums of_csv() const {
    export_as("csv", {"a", "b"});
    Sums sums;
    for (const Json& row : those_with(read_csv(), "kind", "end"))
      sums[row.at("name")] += std::stoll(row.at("duration_ns").get<std::string>());
    return sums;
  }

  [[nodiscard]] Sums of_report() const {
    EXPECT_EQ(text_of({"report", "a", "b", "-o", "page.html"}), "");
    return parse_json(output_of(R"(python3 "$1" page.html)",
                                {ANSWERS_SOURCE_DIR "/tests/answers/report_totals.py"}));
  }
};

TEST_P(RandomHistories, GiveTheSameTotalsInEveryCommand) {
  std::mt19937 random(GetParam());
  // The second source has the same pid and tids, and overlaps the first or comes after a gap.
  const History a(random, 0ms, "a");
  const History b(random, Duration(random() % (2 * kTicks * kTick)), "b");
  save(a.script, "a");
  save(b.script, "b");
  Sums spans;
  Sums scheduled;
  Sums holders;
  Sums sampled;
  Sums states;
  Sums explained_holders;
  for (const History* history : {&a, &b}) {
    for (const auto& [key, time] : history->spans) spans[key] += time;
    for (const auto& [key, time] : history->scheduled) scheduled[key] += time;
    for (const auto& [key, time] : history->holders) holders[key] += time;
    for (const auto& [key, time] : history->sampled) sampled[key] += time;
    for (const auto& [life, expected] : history->lives) {
      const Json span = json_of({"explain", "a", "b", life}).at("span");
      for (const auto& [key, time] : span.at("states").items()) {
        const std::string state = key.substr(0, key.find('_'));
        EXPECT_EQ(time, expected.contains(state) ? expected.at(state) : 0) << life << ' ' << state;
        states[state] += time.get<std::int64_t>();
      }
      for (const Json& wait : span.at("waits")) {
        for (const Json& hold : wait.at("holders"))
          explained_holders[hold.at("function")] += hold.at("duration_ns").get<std::int64_t>();
      }
    }
  }
  EXPECT_EQ(explained_holders, holders);
  EXPECT_EQ(folded({}), sampled);
  EXPECT_EQ(folded({"--view", "blocked"}),
            (Sums{{"[blocked]", states["blocked"]}, {"lock", states["lock"]}}));

  Sums of_stats;
  const Records listed = json_of({"stats", "a", "b"}).at("spans");
  for (const Json& name : listed) of_stats[name.at("name")] = name.at("total_ns");
  EXPECT_EQ(of_stats["lookback.lock"], states["lock"]);
  const std::map<std::string, Sums> outputs{{"stats", of_stats},
                                            {"csv", of_csv()},
                                            {"chrome", of_chrome()},
                                            {"perfetto", of_perfetto()},
                                            {"report", of_report()}};
  for (const auto& [name, sums] : outputs) {
    EXPECT_EQ(with_keys(sums, kSpanNames), with_keys(spans, kSpanNames)) << name;
    if (name == "stats" || name == "csv") continue;
    EXPECT_EQ(with_keys(sums, kStates), with_keys(scheduled, kStates)) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomHistories, ::testing::Range(1U, 9U));

}  // namespace
}  // namespace lookback::testing
