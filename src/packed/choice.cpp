#include "packed/choice.hpp"

#include <algorithm>
#include <map>

#include "filter/site_globs.hpp"

namespace lookback::packed {
namespace {

using stream::Period;
using stream::Periods;

Period period_of(const BlockEntry& block) { return {block.times.first, block.times.last}; }

std::vector<Summary::Name> names_in(const BlockEntry& block) {
  return take_summary(Unread(base::bytes_of(block.summary))).names;
}

// The time of the blocks that globs may select from. The user is told of a glob that fits no
// record, so a block counts even for a glob that switches its records off, and all count if a glob
// fits none, since they show what may have been meant.
Periods times_of_events(const Files& files, std::string_view globs) try {
  // A summary has neither levels nor files, which a glob with one of these may ask for.
  if (globs.empty() || globs.find_first_of(":@") != std::string_view::npos)
    return Periods({stream::kAlways});
  std::vector<filter::GlobItem> unfitted;
  for (std::string_view rest = globs; !rest.empty();) unfitted.push_back(filter::take_item(rest));
  std::map<std::string_view, bool> known;
  const auto is_needed = [&](const Summary::Name& each) {
    const auto [entry, is_new] = known.try_emplace(each.name);
    if (!is_new) return entry->second;
    const filter::SiteName site{each.name, ""};
    std::erase_if(unfitted, [&site](const filter::GlobItem& item) { return item.matches(site); });
    return entry->second = filter::selects(globs, site) ||
                           filter::match_list(globs, site) != filter::Verdict::unmatched;
  };
  std::vector<Period> periods;
  for (const auto& file : files) {
    for (const BlockEntry& block : file->directory.blocks()) {
      if (std::ranges::count_if(names_in(block), is_needed) != 0)
        periods.push_back(period_of(block));
    }
  }
  return Periods(unfitted.empty() ? std::move(periods) : std::vector{stream::kAlways});
} catch (const Malformed&) {
  return Periods({stream::kAlways});  // the blocks may be sound all the same
}

Period slices_around(const Period& period, const std::vector<Time>& cuts) {
  const auto first = std::ranges::lower_bound(cuts, period.from);
  const auto last = std::ranges::lower_bound(cuts, period.until);
  return {first != cuts.begin() ? *std::prev(first) + Duration(1) : Time::min(),
          last != cuts.end() ? *last : Time::max()};
}

// The time for which the outline won't do.
Periods times_read_whole(File& file, const Periods& wanted) {
  if (wanted.is_always() || !file.has_sound_outline()) return Periods({stream::kAlways});
  const Outline& outline = file.directory.outline();
  const std::vector<BlockEntry>& blocks = file.directory.blocks();
  Period extent{Time::max(), Time::min()};
  for (const BlockEntry& block : blocks)
    extent = {std::min(extent.from, block.times.first), std::max(extent.until, block.times.last)};
  std::vector<Period> periods = outline.unsettled;
  for (const Period& period : wanted.list()) {
    if (period.from <= extent.until && extent.from <= period.until) periods.push_back(period);
  }
  for (const BlockEntry& block : std::span(blocks).subspan(outline.blocks))
    periods.push_back(period_of(block));
  if (outline.cuts.back() < extent.until) periods.push_back({extent.until, extent.until});
  for (Period& period : periods) period = slices_around(period, outline.cuts);
  return Periods(std::move(periods));
}

}  // namespace

std::vector<Portion> choose(const Files& files, const stream::Interest& interest, Time since) {
  const Periods wanted = interest.periods.within(times_of_events(files, interest.events))
                             .within(Periods({{since, Time::max()}}));
  // An outline's begins would pair with the wrong ends if other records were simply left out.
  if (!wanted.is_always() &&
      std::ranges::any_of(files, [](const auto& file) { return file->has_sound_outline(); }))
    since = Time::min();
  std::vector<Portion> portions;
  for (const auto& file : files) {
    const auto add = [&](const std::vector<BlockEntry>& entries, Periods periods) {
      const auto shared = std::make_shared<const Periods>(std::move(periods));
      for (const BlockEntry& entry : entries) {
        if (entry.times.records != 0 && entry.times.reach >= since &&
            shared->touches(period_of(entry)))
          portions.push_back({file.get(), &entry, shared});
      }
    };
    const Periods whole = times_read_whole(*file, wanted);
    add(file->directory.blocks(), whole);
    add(file->directory.outline().sections, whole.gaps());
  }
  return portions;
}

std::optional<stream::Sampling> sample(const Files& files, std::string_view name, Time until) try {
  // Reading so many takes about a tenth of a second.
  constexpr std::uint64_t kReadWhole = 4'000'000;
  constexpr std::uint64_t kPlaces = 24;
  struct Place {
    File* file;
    const BlockEntry* block;
    std::uint64_t records;  // of the name
  };
  std::vector<Place> places;
  stream::Sampling sampling;
  std::uint64_t all = 0;
  std::uint64_t around = 0;
  std::chrono::duration<double> covered = Duration(1);
  for (const auto& file : files) {
    for (const BlockEntry& block : file->directory.blocks()) {
      if (block.times.first > until) continue;
      all += block.times.records;
      std::uint64_t records = 0;
      for (const Summary::Name& each : names_in(block))
        records += name.empty() || each.name == name ? each.records : 0;
      if (records == 0) continue;
      places.push_back({file.get(), &block, records});
      sampling.records += records;
      around += block.times.records;
      covered += period_of(block).length();
    }
  }
  if (all <= kReadWhole || (name.empty() && around <= kReadWhole)) return std::nullopt;
  sampling.is_whole = around <= kReadWhole;
  sampling.records_a_second = static_cast<double>(around) / covered.count();
  std::uint64_t passed = 0;
  std::uint64_t taken = 0;
  for (const auto& [file, block, records] : places) {
    const Period period = period_of(*block);
    passed += records;
    if (sampling.is_whole) sampling.periods.push_back(period);
    // Each place stands for as many of the name's records as any other.
    if (sampling.is_whole || passed * kPlaces * 2 < (2 * taken + 1) * sampling.records) continue;
    ++taken;
    const Time middle = period.from + period.length() / 2;
    const std::vector<Time>& cuts = file->directory.outline().cuts;
    sampling.periods.push_back(slices_around({middle, middle}, cuts).within(period));
  }
  return sampling;
} catch (const Malformed&) {
  return std::nullopt;
}

}  // namespace lookback::packed
