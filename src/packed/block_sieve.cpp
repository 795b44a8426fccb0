// The first step of making an outline. Most records are plain events, or scopes that begin and end
// close together in one track, and this leaves those out at a few instructions each.
#include <algorithm>

#include "base/durations.hpp"
#include "model/payload.hpp"
#include "packed/block_encoder.hpp"
#include "packed/outliner.hpp"

namespace lookback::packed {

// An edge that it passes comes with the other edge of its span, if that is among the same items.
class BlockEncoder::Sieve {
 public:
  explicit Sieve(const std::vector<Layout>& layouts) {
    for (const Layout& layout : layouts) {
      const EventType& type = *layout.type;
      const Treatment treatment = must_be_judged_in_order(type)   ? Treatment::pass
                                  : type.pairing == Pairing::none ? Treatment::plain
                                  : type.kind == Kind::begin      ? Treatment::begin
                                                                  : Treatment::end;
      layouts_.push_back(
          {treatment, model::role_of(type) == model::Role::sched, model::name_number_of(type)});
    }
  }

  // `items` are of one track and one slice. The result lasts until the next call.
  const std::vector<const Item*>& pass(std::span<const Item> items) {
    passed_.clear();
    last_pair_ = {};
    const Item* last_switch = nullptr;
    for (const Item& item : items) {
      OfLayout& layout = layouts_[item.layout];
      const bool is_first = !layout.is_seen;
      if (is_first) [[unlikely]] {
        layout.is_seen = true;
        seen_.push_back(&layout);
      }
      if (layout.treatment == Treatment::begin) {
        open_.push_back({&item, layout.name, is_first});
      } else if (layout.treatment == Treatment::end) {
        end(item, layout, is_first);
      } else if (is_first || layout.treatment == Treatment::pass) {
        passed_.push_back(&item);
      } else if (layout.is_switch) {
        last_switch = &item;
      }
    }
    pass_open();
    passed_.insert(passed_.end(), {last_switch, &items.back()});
    if (last_pair_.end == &items.back()) passed_.push_back(last_pair_.begin);
    for (OfLayout* const layout : seen_) {
      passed_.insert(passed_.end(), {layout->slowest.begin, layout->slowest.end});
      *layout = {layout->treatment, layout->is_switch, layout->name};
    }
    seen_.clear();
    std::erase(passed_, nullptr);
    std::ranges::sort(passed_);
    passed_.erase(std::unique(passed_.begin(), passed_.end()), passed_.end());
    return passed_;
  }

 private:
  enum class Treatment : std::uint8_t { plain, begin, end, pass };
  struct Pair {
    const Item* begin = nullptr;
    const Item* end = nullptr;
  };
  struct OfLayout {
    Treatment treatment;
    bool is_switch;
    std::uint32_t name;
    bool is_seen = false;
    Duration longest{-1};
    Pair slowest{};
  };
  struct Open {
    const Item* item;
    std::uint32_t name;
    bool is_first;
  };

  void end(const Item& item, OfLayout& layout, bool is_first) {
    if (open_.empty() || open_.back().item->span != item.span || open_.back().name != layout.name)
        [[unlikely]] {
      pass_open();
      return passed_.push_back(&item);
    }
    last_pair_ = {open_.back().item, &item};
    if (is_first || open_.back().is_first) passed_.insert(passed_.end(), {last_pair_.begin, &item});
    open_.pop_back();
    const Duration length = base::between(last_pair_.begin->time, item.time);
    if (length <= layout.longest) return;
    layout.longest = length;
    layout.slowest = last_pair_;
  }

  void pass_open() {
    for (const Open& open : open_) passed_.push_back(open.item);
    open_.clear();
  }

  std::vector<OfLayout> layouts_;
  std::vector<OfLayout*> seen_;
  std::vector<Open> open_;
  Pair last_pair_;
  std::vector<const Item*> passed_;
};

std::unique_ptr<Sifted> BlockEncoder::sift(std::span<const Time> cuts) const {
  auto sifted = std::make_unique<Sifted>();
  sifted->origins = origins_;
  sifted->stacks.reserve(stacks_.size());
  for (const auto [frame, link] : stacks_) {
    const Stack* const caller = link < 2 ? nullptr : &sifted->stacks[link - 2];
    sifted->stacks.push_back(
        {frames_[frame], caller, caller != nullptr ? caller->truncated : link == 1});
  }
  const auto add = [&](const Item& item, const Origin& origin) {
    const Layout& layout = layouts_[item.layout];
    const ByteView rest = payloads_.bytes().subspan(item.payload);
    const ByteView context =
        rest.first(model::check_payload(layout.type->context, rest).value().size);
    const ByteView fields = rest.subspan(
        context.size(),
        model::check_payload(layout.type->fields, rest.subspan(context.size())).value().size);
    sifted->payloads.append(rest.first(context.size() + fields.size()));
    sifted->records.push_back(
        {.type = layout.type,
         .origin = &origin,
         .time = item.time,
         .seq = layout.has(Layout::kHasSeq) ? std::optional(item.seq) : std::nullopt,
         .span = item.span,
         .context = context,
         .fields = fields,
         .truncated = layout.has(Layout::kTruncated),
         .stack = layout.has(Layout::kHasStack) ? &sifted->stacks[item.stack] : nullptr});
  };
  Sieve sieve(layouts_);
  for (const Track& track : tracks_) {
    for (std::span<const Item> rest = track.items; !rest.empty();) {
      const auto cut = std::ranges::lower_bound(cuts, rest.front().time);
      const auto end =
          cut == cuts.end() ? rest.end() : std::ranges::upper_bound(rest, *cut, {}, &Item::time);
      for (const Item* const item : sieve.pass({rest.begin(), end}))
        add(*item, sifted->origins[track.origin]);
      rest = {end, rest.end()};
    }
  }
  // The copies have their places only now that they have stopped growing.
  const std::byte* copy = sifted->payloads.data();
  for (Record& record : sifted->records) {
    record.context = {copy, record.context.size()};
    record.fields = {copy + record.context.size(), record.fields.size()};
    copy += record.context.size() + record.fields.size();
  }
  return sifted;
}

}  // namespace lookback::packed
