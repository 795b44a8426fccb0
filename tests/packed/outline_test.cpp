// A reading that passes over blocks gives what a whole one would.
#include <fmt/format.h>

#include <random>

#include "analysis/explanation.hpp"
#include "analysis/stats.hpp"
#include "packed/fixture.hpp"
#include "reader/trace.hpp"
#include "state/intervals.hpp"
#include "stream/spans.hpp"

namespace lookback::samples {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::int64_t kStep = 10'000'000;  // so that 200 of them are longer than a slice is held
constexpr std::uint64_t kSteps = 2000;

// Four threads with nested spans and switches, spans whose ids cross threads and are used again,
// some that never end, a rare event, and a loss.
Samples jobs(unsigned seed) {
  std::mt19937 random(seed);
  Samples samples{span_edge(Kind::begin, Pairing::thread, "main", 0).at(kMorning).by(1, 9)};
  std::array<std::vector<std::uint64_t>, 4> open;
  std::array<bool, 4> is_flying{};
  for (std::uint64_t number = 1; number <= kSteps; ++number) {
    const auto thread = static_cast<std::uint32_t>(1 + random() % open.size());
    const auto choice = random() % 200;
    const std::int64_t time = kMorning + kStep * static_cast<std::int64_t>(number);
    const auto add = [&](const Sample& sample) {
      samples.push_back(sample.at(time, number).by(1, thread));
    };
    std::vector<std::uint64_t>& spans = open.at(thread - 1);
    if (choice < 60) {
      bool& flies = is_flying.at(choice % is_flying.size());
      flies = !flies || random() % 50 == 0;
      add(span_edge(flies ? Kind::begin : Kind::end, Pairing::id, "flight", choice % 4));
    } else if (choice < 80) {
      Sample change = sample_of(model::sched_type());
      change.fields = {static_cast<char>(choice % 3), static_cast<char>(thread), 0};
      add(change);
    } else if (choice == 199) {
      add(event("rare"));
    } else {
      const bool ends = !spans.empty() && random() % 3 != 0;
      if (!ends) spans.push_back(number);
      add(span_edge(ends ? Kind::end : Kind::begin, Pairing::thread,
                    spans.size() == 1 ? "job" : "step", spans.back()));
      if (ends) spans.pop_back();
    }
    if (number == 700) samples.push_back(loss(time + 2, time + 90 * kStep, 3).by(1, thread));
  }
  return samples;
}

// As a recorder writes them: one thread's records of some time, and then the next thread's.
Samples drained(Samples samples, std::int64_t steps) {
  std::ranges::stable_sort(samples, {}, [steps](const Sample& sample) {
    return std::pair((sample.time - kMorning) / (steps * kStep), sample.origin.tid);
  });
  return samples;
}

class Plain final : public stream::Trace {
 public:
  explicit Plain(const Samples& samples) : samples_(samples) {}
  [[nodiscard]] std::unique_ptr<stream::BatchSource> read(const stream::Part& part) const override {
    return stream::within(std::make_unique<SampleSource>(samples_), part.range);
  }

 private:
  const Samples& samples_;
};

// The order in which open spans are given up at the end is of no account.
std::vector<std::string> intervals_of(const stream::Trace& trace,
                                      const lookback::Selection& selection) {
  std::vector<std::string> lines;
  const auto add = [&lines](const state::Interval& each) {
    lines.push_back(fmt::format("{} {} {} {} {} {}", each.until.time_since_epoch().count(),
                                each.from.time_since_epoch().count(), static_cast<int>(each.of),
                                each.record->type->name, each.record->origin->tid,
                                each.ends_in_loss));
  };
  stream::append(lines, state::read_intervals(trace, stream::parse_selection(selection), add,
                                              {.scheduling = true})
                            .warnings);
  std::ranges::sort(lines);
  return lines;
}

std::vector<std::pair<Time, std::optional<Duration>>> records_of(
    const stream::Trace& trace, const lookback::Selection& selection) {
  std::vector<std::pair<Time, std::optional<Duration>>> all;
  const auto picked = stream::select(trace, stream::parse_selection(selection));
  while (const Record* record = picked->next()) all.emplace_back(record->time, record->duration);
  all.emplace_back(Time{}, Duration(picked->warnings().size()));
  return all;
}

class Outline : public Packed {
 protected:
  [[nodiscard]] reader::OpenedTrace trace() const { return reader::OpenedTrace({path().string()}); }

  void expect_same_intervals(const Samples& written) const {
    for (int since = 0; since < 20; since += 3) {
      for (const std::string& until : {fmt::format("{}.4s", since), std::string()}) {
        const lookback::Selection selection{.since = fmt::format("{}.1s", since), .until = until};
        ASSERT_EQ(intervals_of(trace(), selection), intervals_of(Plain(written), selection))
            << selection.since << " to " << until;
      }
    }
  }
};

TEST_F(Outline, GivesTheIntervalsOfAnyTime) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const Samples written = jobs(seed);
    pack(drained(written, 1 + std::int64_t{seed} * 20), seed % 2 == 0 ? 25 : 120);
    EXPECT_THAT(file()->directory.outline().unsettled, IsEmpty());
    expect_same_intervals(written);
  }
}

TEST_F(Outline, IsRightEvenIfRecordsComeLongAfterTheirTime) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    const Samples written = jobs(seed);
    pack(drained(written, 500), 40);
    EXPECT_THAT(file()->directory.outline().unsettled, testing::Not(IsEmpty()));
    expect_same_intervals(written);
  }
}

TEST_F(Outline, CoversWhatItCanOfAFileThatWasNotFinished) {
  const Samples written = jobs(1);
  {
    packed::Writer writer(path(), {.block_records = 10});
    write_to(writer, drained(written, 30));
  }
  EXPECT_THAT(file()->directory.outline().cuts, testing::Not(IsEmpty()));
  expect_same_intervals(written);
}

TEST_F(Outline, ThatIsDamagedIsDoneWithout) {
  const Samples written = jobs(2);
  pack(written, 25);
  std::string bytes = contents_of(path());
  const std::uint64_t offset = file()->directory.outline().sections.at(0).offset;
  bytes.at(offset + sizeof(packed::SectionHead)) ^= 1;
  put_contents(path(), bytes);
  expect_same_intervals(written);
}

TEST_F(Outline, GivesTheRecordsOfANameAndTheLastOnes) {
  for (unsigned seed = 0; seed < 2; ++seed) {
    const Samples written = jobs(seed);
    pack(drained(written, 50), 60);
    for (const char* const events :
         {"", "rare", "flight", "job", "-step", "rare,-job", "rare,flight", "rear", "*@info"}) {
      for (const std::optional<std::uint64_t> last :
           std::initializer_list<std::optional<std::uint64_t>>{std::nullopt, 0, 1, 7, 200, 9999}) {
        const lookback::Selection selection{.events = events, .last = last};
        ASSERT_EQ(records_of(trace(), selection), records_of(Plain(written), selection))
            << seed << " '" << events << "' " << last.value_or(0);
      }
      ASSERT_EQ(intervals_of(trace(), {.events = events}),
                intervals_of(Plain(written), {.events = events}))
          << seed << " '" << events << "'";
    }
  }
}

TEST_F(Outline, LetsSelectionsPassOverBlocks) {
  Samples written = ticks(1000);
  written[5] = event("rare").at(written[5].time);
  pack(written, 100);
  spoil_block(3);
  const auto damage = [this](const lookback::Selection& selection, std::size_t count) {
    const reader::OpenedTrace opened = trace();
    const auto picked = stream::select(opened, stream::parse_selection(selection));
    EXPECT_THAT(read_all(*picked), SizeIs(count));
    EXPECT_EQ(state::read_intervals(opened, stream::parse_selection(selection), [](auto&) {})
                  .damage.empty(),
              picked->damage().empty() && !selection.last);
    return picked->damage();
  };
  EXPECT_THAT(damage({}, 900), ElementsAre(HasSubstr("100 records from")));
  EXPECT_THAT(damage({.events = "rare"}, 1), IsEmpty());
  EXPECT_THAT(damage({.since = "4us"}, 600), IsEmpty());
  EXPECT_THAT(damage({.last = 5}, 5), IsEmpty());
}

TEST_F(Outline, HasTheSlowestSpanOfATraceThatIsTooLargeToRead) {
  constexpr std::uint64_t kJobs = 2'100'000;
  {
    packed::Writer writer(path());
    const Sample begin = span_edge(Kind::begin, Pairing::thread, "job", 0).by(1, 1);
    const Sample end = span_edge(Kind::end, Pairing::thread, "job", 0).by(1, 1);
    std::vector<model::Run::Item> items;
    Time time{Duration(kMorning)};
    for (std::uint64_t job = 0; job < kJobs; ++job) {
      items.push_back({begin.type, time += Duration(50), job, {}});
      items.push_back(
          {end.type, time += Duration(job == 1'234'567 ? 900 : 100 + job % 3), job, {}});
      if (items.size() < 1000) continue;
      writer.write_run({&begin.origin, 2 * job + 2 - items.size(), items});
      items.clear();
    }
    writer.finish();
  }
  const reader::OpenedTrace opened = trace();
  const analysis::Answer answer = analysis::explain(opened, {}, {.name = "job"}, "");
  const analysis::Explanation& explanation = answer.explanation.value();
  EXPECT_EQ(explanation.span.duration, Duration(900));
  EXPECT_EQ(explanation.typical_span.value().duration, Duration(101));
  EXPECT_EQ(explanation.count, kJobs);
  EXPECT_THAT(answer.notes, Contains(HasSubstr("estimates")));

  EXPECT_EQ(state::shares_of(opened, {}).size() > 1, std::thread::hardware_concurrency() > 1);
  stream::Remarks remarks;
  const analysis::Stats stats = analysis::collect_stats(opened, {}, {.slowest = 1}, remarks);
  const analysis::NameStats& jobs = stats.names.at({"job", Kind::end});
  EXPECT_EQ(jobs.all.count, kJobs);
  EXPECT_EQ(jobs.all.without_begin + jobs.all.without_end, 0U);
  EXPECT_EQ(jobs.all.durations.total(), Duration(101 * kJobs + 900 - 101));
  EXPECT_EQ(jobs.all.durations.per_mille(990), Duration(102));
  EXPECT_EQ(jobs.slowest.at(0).duration(), Duration(900));
}

}  // namespace
}  // namespace lookback::samples
