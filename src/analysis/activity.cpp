#include "analysis/activity.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "analysis/activity_account.hpp"
#include "model/keys.hpp"

namespace lookback::analysis {
namespace {

// Follows one source. Each account is told only of what happens near its stretch, so that many
// stretches cost little more than one.
class SourceReading final : public state::Observer {
 public:
  ActivityAccount& add(const Stretch& stretch) {
    return *waiting_.emplace_back(&accounts_.emplace_back(stretch, tracker_));
  }

  void read(stream::BatchSource& source) {
    std::ranges::sort(waiting_, std::greater(),
                      [](const auto* each) { return each->stretch().from; });
    while (const Record* record = source.next()) {
      begin_accounts_by(record->time);
      tracker_.take(*record);
      std::erase_if(open_,
                    [&](ActivityAccount* account) { return account->close_at(record->time); });
      if (open_.empty() && waiting_.empty()) break;
    }
    begin_accounts_by(Time::max());
    tracker_.finish(source.fates());
  }

  void on_interval(const state::Interval& interval) override {
    for (ActivityAccount* account : open_) account->on_interval(interval);
    // These can reach into a stretch from long before it.
    const model::Role role = model::role_of(*interval.record);
    if (role != model::Role::loss && role != model::Role::outlier) return;
    for (ActivityAccount* account : waiting_) account->on_interval(interval);
  }
  void on_slice(const state::Thread& thread, Time from, Time until) override {
    for (ActivityAccount* account : open_) account->on_slice(thread, from, until);
  }
  void on_hold(const state::Thread& waiter, const state::Wait& wait, Time until) override {
    for (ActivityAccount* account : open_) account->on_hold(waiter, wait, until);
  }
  void on_cpu_left(const state::Thread& thread, std::uint32_t cpu, Time until) override {
    for (ActivityAccount* account : open_) account->on_cpu_left(thread, cpu, until);
  }

 private:
  void begin_accounts_by(Time time) {
    for (; !waiting_.empty() && waiting_.back()->stretch().from <= time; waiting_.pop_back()) {
      open_.push_back(waiting_.back());
    }
  }

  state::Tracker tracker_{*this, state::Tracker::Detail::threads};
  std::deque<ActivityAccount> accounts_;
  std::vector<ActivityAccount*> waiting_;  // the earliest last
  std::vector<ActivityAccount*> open_;
};

// Adds up the items that are the same, and keeps the largest first.
template <class Item, class IsSame, class Add, class SizeOf>
void add_items(std::vector<Item>& sum, const std::vector<Item>& more, IsSame is_same, Add add,
               SizeOf size_of) {
  for (const Item& item : more) {
    const auto same =
        std::ranges::find_if(sum, [&](const Item& each) { return is_same(each, item); });
    same != sum.end() ? add(*same, item) : sum.push_back(item);
  }
  std::ranges::stable_sort(sum, std::greater(), size_of);
}

void add_hotspots(Hotspots& sum, const Hotspots& more) {
  using Spot = Hotspots::Spot;
  sum.total += more.total;
  for (const auto list : {&Hotspots::stacks, &Hotspots::functions}) {
    add_items(
        sum.*list, more.*list,
        [](const Spot& a, const Spot& b) { return a.functions == b.functions; },
        [](Spot& a, const Spot& b) { a.weight += b.weight; }, &Spot::weight);
  }
}

void add_wait(WaitTotal& sum, const WaitTotal& more) {
  sum.total += more.total;
  sum.on_cpu += more.on_cpu;
  sum.count += more.count;
  add_items(
      sum.holds, more.holds,
      [](const Hold& a, const Hold& b) {
        return a.longest.thread.origin == b.longest.thread.origin && a.function == b.function;
      },
      [](Hold& a, const Hold& b) {
        a.total += b.total;
        if (b.longest.length() > a.longest.length()) a.longest = b.longest;
      },
      &Hold::total);
}

template <class Item>
void add_by_thread(std::vector<Item>& sum, const std::vector<Item>& more) {
  add_items(
      sum, more, [](const Item& a, const Item& b) { return a.thread.origin == b.thread.origin; },
      [](Item& a, const Item& b) { a.total += b.total; }, &Item::total);
}

}  // namespace

void add_activity(Activity& sum, const Activity& later) {
  sum.time += later.time;
  add_items(
      sum.parts, later.parts,
      [](const SpanPart& a, const SpanPart& b) {
        return a.path == b.path && a.is_lost == b.is_lost;
      },
      [](SpanPart& a, const SpanPart& b) { a.time += b.time; },
      [](const SpanPart& part) { return part.time.sum(); });
  add_items(
      sum.waits, later.waits,
      [](const WaitTotal& a, const WaitTotal& b) {
        return a.object == b.object && a.function == b.function;
      },
      add_wait, [](const WaitTotal& wait) { return wait.total + wait.on_cpu; });
  add_by_thread(sum.victims, later.victims);
  add_by_thread(sum.rivals, later.rivals);
  add_hotspots(sum.samples, later.samples);
  add_hotspots(sum.page_faults, later.page_faults);
  if (later.usage) {
    UsageCounts& counts = sum.usage ? *sum.usage : sum.usage.emplace();
    counts.voluntary_switches += later.usage->voluntary_switches;
    counts.minor_faults += later.usage->minor_faults;
    counts.major_faults += later.usage->major_faults;
  }
  // A flag of a moment would put a caveat on the whole.
  sum.running_is_estimated |=
      later.running_is_estimated && later.stretch.length() > sum.stretch.length() / 10;
  sum.has_losses |= later.has_losses;
  sum.lacks_evidence |= later.lacks_evidence;
  sum.is_cut_outlier |= later.is_cut_outlier;
  sum.is_shortened |= later.is_shortened;
  if (later.stretch.length() > sum.stretch.length() / 2) sum.meanwhile = later.meanwhile;
  sum.last_state = later.last_state;
  sum.last_path = later.last_path;
  sum.last_awaited = later.last_awaited;
}

std::vector<Activity> find_activities(const stream::Trace& trace,
                                      const std::vector<Stretch>& stretches) {
  std::map<std::uint32_t, SourceReading> readings;
  std::vector<ActivityAccount*> accounts;
  accounts.reserve(stretches.size());
  for (const Stretch& stretch : stretches) {
    accounts.push_back(&readings[model::number_of(stretch.thread.source)].add(stretch));
  }
  for (auto& [source, reading] : readings) reading.read(*trace.read({.source = source}));
  std::vector<Activity> activities;
  activities.reserve(accounts.size());
  for (ActivityAccount* account : accounts) activities.push_back(account->finish());
  return activities;
}

}  // namespace lookback::analysis
