// Random sequences of operations, compared with a model that knows nothing of sub-buffers.
// The seed is fixed; RC_PARAMS="seed=N max_success=M" tries others.
#include <rapidcheck.h>

#include <cstdlib>

#include "pattern.hpp"
#include "stage.hpp"

namespace lookback::testing {
namespace {

enum class Verb : std::uint8_t {
  write,
  nest,
  reserve,
  commit,
  exit,
  read,
  follow,
  clear,
  resize,
  attach,
  drain,
  detach,
};

struct Step {
  Verb verb;
  std::uint32_t thread;
  std::uint32_t amount;  // of records or sub-buffers
  std::uint32_t size;
};

void showValue(const Step& step, std::ostream& stream) {
  constexpr const char* kVerbs[] = {"write",  "nest",  "reserve", "commit", "exit",  "read",
                                    "follow", "clear", "resize",  "attach", "drain", "detach"};
  stream << kVerbs[static_cast<int>(step.verb)] << ' ' << step.thread << ' ' << step.amount << ' '
         << step.size;
}

rc::Gen<std::uint32_t> below(std::uint32_t limit) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint32_t>(0, limit));
}

rc::Gen<Step> any_step() {
  return rc::gen::construct<Step>(
      rc::gen::element(Verb::write, Verb::write, Verb::write, Verb::write, Verb::write, Verb::nest,
                       Verb::reserve, Verb::commit, Verb::exit, Verb::read, Verb::follow,
                       Verb::clear, Verb::resize, Verb::attach, Verb::drain, Verb::drain,
                       Verb::detach),
      below(6), below(40), rc::gen::oneOf(below(30), below(400), below(1500)));
}

using Key = std::pair<std::uint32_t, std::uint32_t>;  // a writer, and its record's number

// What was written, and which losses anything that happened can excuse.
struct Model {
  void add(std::uint32_t writer, bool is_open = false) {
    const Key key{writer, next_number[writer]++};
    written[key] = writer < kNested ? std::optional(next_seq[writer]++) : std::nullopt;
    if (is_open) ++open[writer];
    newest = is_open ? std::nullopt : std::optional(key);
  }

  [[nodiscard]] std::uint64_t unfinished() const {
    std::uint64_t count = abandoned;
    for (const auto& [writer, its] : open) count += its;
    return count;
  }

  void check(const Ledger& ledger, bool has_ended) const {
    for (const auto& [key, seq] : ledger.records) {
      RC_ASSERT(written.contains(key));
      if (written.at(key)) RC_ASSERT(seq.value_or(UINT64_MAX) == *written.at(key));
    }
    RC_ASSERT(ledger.total() <= written.size());
    RC_ASSERT(ledger.total() + (has_ended ? 0 : unfinished()) >= written.size());
    RC_ASSERT(ledger.lost_to("torn") <= (has_ended ? unfinished() : 0));
    std::uint64_t excused = ledger.lost_to("torn");
    if (may_drop) excused += ledger.lost_to("full");
    if (may_overwrite) excused += ledger.lost_to("overwritten");
    if (was_cleared) excused += ledger.lost_to("cleared");
    RC_ASSERT(excused == ledger.lost);
  }

  std::map<Key, std::optional<std::uint64_t>> written;  // with the `seq` that each must have
  std::map<std::uint32_t, std::uint32_t> next_number;
  std::map<std::uint32_t, std::uint64_t> next_seq;
  std::map<std::uint32_t, std::uint64_t> open;  // reservations, at most
  std::uint64_t abandoned = 0;
  std::set<Key> cleared;
  std::optional<Key> newest;
  bool may_drop = false;
  bool may_overwrite = false;
  bool was_cleared = false;
};

class Trial {
 public:
  // With a time-out, a writer in block mode drops its record and doesn't wait for the test.
  Trial(const std::string& lanes, bool discards, std::uint32_t sub_buffers, Machine machine)
      : stage_("timeout=1us lanes=" + lanes + " size=" + std::to_string(sub_buffers * 4) +
                   "k mode=" + (discards ? "discard" : "overwrite"),
               machine),
        discards_(discards),
        // qemu-user lacks the form of mremap by which a writer follows a ring that grows.
        largest_(machine == Machine::native ? UINT32_MAX : sub_buffers) {
    apply({Verb::write, 0, 0, 0});
    follower_ = Reader::follow(stage_.source());
  }

  void apply(const Step& step) {
    switch (step.verb) {
      case Verb::read:
        return check_history(false);
      case Verb::follow:
        return followed_.take_from(*follower_);
      case Verb::clear:
        return clear();
      case Verb::resize:
        model_.may_overwrite = true;
        model_.newest.reset();
        return stage_.resize(std::min(ring::kMinSubBuffers + step.amount, largest_));
      case Verb::attach:
        drain_.reset();
        when_full_ = static_cast<Consumer::WhenFull>(step.amount % 3);
        drain_.emplace(stage_.source(), when_full_);
        return;
      case Verb::drain:
        return drain();
      case Verb::detach:
        return drain_.reset();
      default:
        return record(step);
    }
  }

  void finish() {
    stage_.child.kill();
    check_history(true);
    followed_.take_all_from(*follower_);
    model_.check(followed_, true);
    if (!drain_) return;
    drain_->run();
    RC_ASSERT(drain_->consumer.at_end());
    model_.check(drain_->ledger, true);
  }

 private:
  void record(const Step& step) {
    const std::string thread = std::to_string(step.thread) + ' ';
    const std::string size = std::to_string(step.size);
    if (step.verb == Verb::write) {
      stage_.tell("write " + thread + std::to_string(step.amount + 1) + ' ' + size);
      for (std::uint32_t count = 0; count <= step.amount; ++count) model_.add(step.thread);
    } else if (step.verb == Verb::nest) {
      stage_.tell("nest " + thread + size);
      model_.add(step.thread + kNested);
      model_.add(step.thread);
    } else if (step.verb == Verb::reserve) {
      stage_.tell("reserve " + thread + size);
      model_.add(step.thread + kInPlace, true);
    } else if (step.verb == Verb::commit) {
      stage_.tell("commit " + thread);
      model_.open.erase(step.thread + kInPlace);
    } else {
      stage_.tell("exit " + thread);
      model_.abandoned += std::exchange(model_.open[step.thread + kInPlace], 0);
      model_.next_seq.erase(step.thread);
    }
    // Each unfinished record may hold a sub-buffer, and a nested one interrupts such a record.
    const bool overwrites = drain_ ? when_full_ == Consumer::WhenFull::overwrite : !discards_;
    if (overwrites) model_.may_overwrite = true;
    if (!overwrites || model_.unfinished() != 0) {
      model_.may_drop = true;
      model_.newest.reset();
    }
  }

  void clear() {
    stage_.clear();
    model_.was_cleared = model_.may_overwrite = true;
    model_.newest.reset();
    for (const auto& [key, seq] : model_.written) {
      if (key.first < kInPlace) model_.cleared.insert(key);
    }
  }

  void drain() {
    if (!drain_) return;
    drain_->run();
    model_.check(drain_->ledger, false);
    // A consumer has all that any other reader can still get.
    for (const auto& [key, seq] : stage_.read().records) {
      RC_ASSERT(drain_->ledger.records.contains(key));
    }
    model_.may_overwrite = true;
  }

  void check_history(bool has_ended) {
    const Ledger ledger = stage_.read();
    model_.check(ledger, has_ended);
    if (model_.newest) RC_ASSERT(ledger.records.contains(*model_.newest));
    for (const auto& [key, seq] : ledger.records) RC_ASSERT(!model_.cleared.contains(key));
  }

  Stage stage_;
  bool discards_;
  std::uint32_t largest_;
  Model model_;
  std::optional<Reader> follower_;
  Ledger followed_;
  std::optional<Drain> drain_;
  Consumer::WhenFull when_full_{};
};

bool matches_model(const std::string& lanes, Machine machine = Machine::native) {
  setenv("RC_PARAMS", machine == Machine::native ? "seed=1" : "seed=1 max_success=30", 0);
  return rc::check([&] {
    const bool discards = *below(3) == 0;
    const std::uint32_t sub_buffers = ring::kMinSubBuffers + *below(30);
    const auto steps = *rc::gen::container<std::vector<Step>>(any_step());
    Trial trial(lanes, discards, sub_buffers, machine);
    for (const Step& step : steps) trial.apply(step);
    trial.finish();
  });
}

TEST(RingModel, OwnLanesMatchIt) { EXPECT_TRUE(matches_model("own")); }

TEST(RingModel, LanesOfCpusMatchIt) { EXPECT_TRUE(matches_model("cpu")); }

TEST(RingModel, OneGlobalLaneMatchesIt) { EXPECT_TRUE(matches_model("global")); }

TEST(RingModel, AWriterOnAarch64MatchesIt) {
  if (const auto obstacle = obstacle_to(Machine::aarch64)) GTEST_SKIP() << *obstacle;
  EXPECT_TRUE(matches_model("own", Machine::aarch64));
}

}  // namespace
}  // namespace lookback::testing
