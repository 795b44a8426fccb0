// What stays is, for any moment, the slowest few spans of each type since then.
//
// An outlier is *beaten* by each later one of its type that is at least as slow, and the one that
// has been beaten most makes way. So the slowest of all stays, and yet no old outlier shuts out a
// recent one. The cell is taken from the type that has most, so a busy type can't push out the
// rest.
//
// Copying takes microseconds, so few spans are even offered: those that are clearly slower than the
// type's recent peak, and a few a second of those that come near it.
#include "runtime/outliers.hpp"

#include "runtime/cell_writer.hpp"

namespace lookback::runtime {
namespace {

using ring::Nanos;
using Of = ring::Outlier::Of;

constexpr Nanos kPeakHalfLife = std::chrono::seconds(2);
constexpr Nanos kOfferCost = std::chrono::seconds(1);
constexpr int kMostOffersAtOnce = 8;
constexpr std::uint32_t kNoCell = UINT32_MAX;

bool spend_credit(Pace& pace, Nanos now) noexcept {
  const Nanos spent_until =
      std::max(pace.credit_time.load(), now - kMostOffersAtOnce * kOfferCost) + kOfferCost;
  if (spent_until > now) return false;
  pace.credit_time.store(spent_until);
  return true;
}

// Threads race here, which at worst lets one more or one fewer through.
bool is_worth_offering(Pace& pace, Nanos duration, Nanos now) noexcept {
  const auto halvings =
      std::clamp<std::int64_t>((now - pace.peak_time.load()) / kPeakHalfLife, 0, 62);
  const Nanos peak(pace.peak.load().count() >> halvings);
  const bool is_new_peak = duration > peak + peak / 4;
  if (is_new_peak) {
    pace.peak.store(duration);
    pace.peak_time.store(now);
  }
  // Ordinary spans use up the credit, and must not shut out one that is as slow as the peak.
  const bool matches_fresh_peak = duration > peak - peak / 2 &&
                                  duration >= std::chrono::milliseconds(10) &&
                                  now - pace.credit_time.load() > -kMostOffersAtOnce * kOfferCost;
  if (is_new_peak || (duration > peak / 16 && spend_credit(pace, now))) return true;
  if (matches_fresh_peak) pace.credit_time.store(pace.credit_time.load() + kOfferCost);
  return matches_fresh_peak;
}

Pace& pace_of(Process& process, ring::TypeId type) noexcept {
  return process.paces[static_cast<std::size_t>(type) % std::size(process.paces)];
}

Nanos duration_of(const ring::Outlier& outlier) noexcept {
  return outlier.of == Of::span ? outlier.until - outlier.from : Nanos{};
}

// The heads are read while others may change them, which can only make the choice less apt.
class CellChoice {
 public:
  explicit CellChoice(const ring::ProfileArea& area) noexcept : area_(area) {}

  // Takes a cell, and returns its index or kNoCell.
  std::uint32_t take(Nanos now, bool is_for_open_span) noexcept {
    [[maybe_unused]] const ring::Speculation only_advice;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const std::uint32_t index = choose(now);
      // Open spans can't make way, so they get a quarter of the cells at most.
      if (index == kNoCell || (is_for_open_span && open_spans_ >= area_.cell_count() / 4)) break;
      const std::uint32_t version = area_.cell(index).version.load();
      if (outlier_in(index).of != Of::open_span && area_.take(index, version)) return index;
    }
    return kNoCell;
  }

 private:
  [[nodiscard]] const ring::Outlier& outlier_in(std::uint32_t index) const noexcept {
    return area_.cell(index).outlier;
  }

  [[nodiscard]] bool may_go(std::uint32_t index) const noexcept {
    return area_.cell(index).version.load() % 2 == 0 && outlier_in(index).of != Of::open_span;
  }

  std::uint32_t choose(Nanos now) noexcept {
    std::uint16_t shares[256] = {};
    const auto share_of = [&](std::uint32_t index) -> std::uint16_t& {
      return shares[static_cast<std::size_t>(outlier_in(index).type) % std::size(shares)];
    };
    std::uint32_t empty = kNoCell;
    std::uint32_t crowded = kNoCell;
    open_spans_ = 0;
    for (std::uint32_t index = area_.cell_count(); index-- != 0;) {
      if (!may_go(index)) {
        ++open_spans_;
      } else if (outlier_in(index).of == Of::nothing) {
        empty = index;
      } else if (++share_of(index); crowded == kNoCell || share_of(index) > share_of(crowded)) {
        crowded = index;
      }
    }
    if (empty != kNoCell || crowded == kNoCell) return empty;
    const std::uint16_t most = share_of(crowded);
    return least_worth(now, [&](std::uint32_t index) { return share_of(index) == most; });
  }

  // Of those that were beaten equally often, it is the one that is shortest for its age. The
  // slowest, which for errors is the first, goes only if nothing else can.
  template <class IsEligible>
  std::uint32_t least_worth(Nanos now, IsEligible is_eligible) const noexcept {
    const auto rank = [&](std::uint32_t index) {
      const ring::Outlier& outlier = outlier_in(index);
      const Nanos age = std::max(now - outlier.until, {}) + std::chrono::minutes(1);
      return std::pair(
          area_.cell(index).beaten.load(std::memory_order_relaxed),
          static_cast<double>(age.count()) / static_cast<double>(duration_of(outlier).count() + 1));
    };
    const auto slowness = [&](std::uint32_t index) {
      return std::pair(duration_of(outlier_in(index)), -outlier_in(index).until);
    };
    std::uint32_t slowest = kNoCell;
    std::uint32_t least = kNoCell;
    for (std::uint32_t index = 0; index < area_.cell_count(); ++index) {
      if (!may_go(index) || !is_eligible(index)) continue;
      std::uint32_t other = index;
      if (slowest == kNoCell || slowness(index) > slowness(slowest)) std::swap(other, slowest);
      if (other != kNoCell && (least == kNoCell || rank(other) > rank(least))) least = other;
    }
    return least != kNoCell ? least : slowest;
  }

  const ring::ProfileArea& area_;
  std::uint32_t open_spans_ = 0;
};

void beat_others(const ring::ProfileArea& area, const ring::Outlier& fresh) noexcept {
  [[maybe_unused]] const ring::Speculation only_advice;
  for (std::uint32_t index = 0; index < area.cell_count(); ++index) {
    ring::Cell& cell = area.cell(index);
    if (cell.outlier.type == fresh.type && cell.outlier.of == fresh.of &&
        duration_of(cell.outlier) <= duration_of(fresh)) {
      cell.beaten.fetch_add(1, std::memory_order_relaxed);
    }
  }
}

ring::Outlier describe_outlier(Of of, const Step& begin, const Step& end) noexcept {
  return {begin.time, end.time, this_thread().tid, end.type, of, 0, this_thread().name};
}

[[gnu::noinline]] void keep(Process& process, const Trail& trail, const Candidate& candidate,
                            Of of) noexcept {
  const std::uint32_t index = CellChoice(process.area).take(candidate.end.time, false);
  if (index == kNoCell) return;
  ring::Outlier outlier = describe_outlier(of, candidate.begin, candidate.end);
  CellWriter writer(process, index);
  if (candidate.scope != nullptr && candidate.scope->cell != 0)
    writer.add_cell(candidate.scope->cell - 1);
  writer.add_records(trail, candidate);
  writer.add_evidence(outlier, candidate.beginner.tid);
  outlier.is_cut = writer.is_cut() ? 1 : 0;
  beat_others(process.area, outlier);
  process.area.publish(index, outlier, writer.size());
}

}  // namespace

void consider_span(Process& process, const Trail& trail, const Candidate& span) noexcept {
  if (is_worth_offering(pace_of(process, span.end.type), span.end.time - span.begin.time,
                        span.end.time)) {
    keep(process, trail, span, Of::span);
  }
}

void consider_error(Process& process, const Trail& trail, const Candidate& error) noexcept {
  if (spend_credit(pace_of(process, error.end.type), error.end.time))
    keep(process, trail, error, Of::error);
}

void protect_open_span(Process& process, const Trail& trail, OpenScope& scope,
                       const Step& latest) noexcept {
  const Step& begin = scope.begin;
  if (scope.cell != 0 || begin.place.generation == 0 || begin.channel != latest.channel ||
      begin.place.sub_index == latest.place.sub_index ||
      latest.time - begin.time < least_outlier(trail)) {
    return;
  }
  const ring::KeepErrno keep_errno;
  const std::uint32_t index = CellChoice(process.area).take(latest.time, true);
  if (index == kNoCell) return;
  CellWriter writer(process, index);
  if (writer.add_alone(begin, this_thread().seat->lanes[begin.channel].owner())) {
    scope.cell = index + 1;
  } else {
    scope.begin.place.generation = 0;
  }
  process.area.publish(
      index, describe_outlier(scope.cell != 0 ? Of::open_span : Of::nothing, begin, begin),
      writer.size());
}

void forget_open_span(Process& process, const OpenScope& scope) noexcept {
  const std::uint32_t index = scope.cell - 1;
  if (scope.cell != 0 && process.area.take(index, process.area.cell(index).version.load()))
    process.area.publish(index, {}, 0);
}

}  // namespace lookback::runtime
