#include "packed/block_encoder.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/durations.hpp"
#include "ctf/sidecar.hpp"
#include "model/keys.hpp"
#include "packed/columns.hpp"
#include "stream/merge.hpp"

namespace lookback::packed {
namespace {

template <class Number>
void gather(const std::byte* bytes, std::span<const std::uint64_t> offsets,
            std::span<std::uint64_t> numbers) {
  for (std::size_t at = 0; at < offsets.size(); ++at) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number, and keeps its sign.
    numbers[at] = static_cast<std::uint64_t>(base::load<Number>(bytes + offsets[at]));
  }
}

void gather(const Leaf& leaf, const std::byte* bytes, std::span<const std::uint64_t> offsets,
            std::span<std::uint64_t> numbers) {
  const auto as = [&]<class Unsigned>(Unsigned /*type*/) {
    leaf.is_signed ? gather<std::make_signed_t<Unsigned>>(bytes, offsets, numbers)
                   : gather<Unsigned>(bytes, offsets, numbers);
  };
  if (leaf.size == 1) as(std::uint8_t{});
  if (leaf.size == 2) as(std::uint16_t{});
  if (leaf.size == 4) as(std::uint32_t{});
  if (leaf.size == 8) as(std::uint64_t{});
}

}  // namespace

BlockEncoder::Track& BlockEncoder::track_for(const Origin& origin, Time time, std::uint64_t rank) {
  const auto continues = [&](const Track& track) {
    return std::pair(time, rank) >= std::pair(track.items.back().time, track.last_rank);
  };
  const auto is_its = [&](const Track& track) {
    return model::same_origin(origins_[track.origin], origin);
  };
  if (!tracks_.empty() && is_its(tracks_[last_track_]) && continues(tracks_[last_track_]))
    return tracks_[last_track_];
  auto [open, end] = open_tracks_.equal_range(origin.tid);
  while (open != end && !is_its(tracks_[open->second])) ++open;
  if (open != end && continues(tracks_[open->second])) return tracks_[last_track_ = open->second];
  const auto place =
      static_cast<std::uint32_t>(open != end ? tracks_[open->second].origin : origins_.size());
  if (open == end) {
    origins_.push_back(origin);
    open = open_tracks_.emplace(origin.tid, 0);
  }
  open->second = last_track_ = tracks_.size();
  Track& track = tracks_.emplace_back(Track{place});
  if (!spare_items_.empty()) {
    track.items = std::move(spare_items_.back());
    spare_items_.pop_back();
  }
  return track;
}

[[gnu::noinline]] void BlockEncoder::add_layout(const Layout& layout, std::size_t key) {
  if (key >= layout_places_.size()) layout_places_.resize(key + 1);
  layouts_.push_back(layout);
  counts_.push_back(0);
  layout_places_[key] = static_cast<std::uint32_t>(layouts_.size());
}

[[gnu::always_inline]] inline std::uint32_t BlockEncoder::layout_for(const EventType& type,
                                                                     std::uint8_t flags) {
  const std::size_t key = std::size_t{type.index} * (Layout::kAllFlags + 1) + flags;
  if (key >= layout_places_.size() || layout_places_[key] == 0) [[unlikely]]
    add_layout({&type, flags}, key);
  return layout_places_[key] - 1;
}

// A recording's stacks last only for the call, so they are told apart by their frames.
std::uint32_t BlockEncoder::place_of(const Stack* stack) {
  walked_.clear();
  for (const Stack* at = stack; at != nullptr; at = at->caller) walked_.push_back(at->frame);
  std::uint32_t caller = stack->truncated ? 1 : 0;
  for (auto frame = walked_.rbegin(); frame != walked_.rend(); ++frame) {
    const auto [known, is_new_frame] = frame_places_.try_emplace(*frame, frames_.size());
    if (is_new_frame) frames_.push_back(*frame);
    const auto [entry, is_new] =
        stack_places_.try_emplace(std::uint64_t{caller} << 32 | known->second, stacks_.size());
    if (is_new) stacks_.push_back({known->second, caller});
    caller = entry->second + 2;
  }
  return caller - 2;
}

void BlockEncoder::add(const Record& record) {
  const std::uint64_t rank = stream::tie_rank(record);
  const auto flags = static_cast<std::uint8_t>(
      (record.truncated ? Layout::kTruncated : 0) | (record.seq ? Layout::kHasSeq : 0) |
      (record.stack != nullptr ? Layout::kHasStack : 0) |
      (record.type->pairing != Pairing::none || record.span != 0 ? Layout::kHasSpan : 0));
  Track& track = track_for(*record.origin, record.time, rank);
  track.items.push_back({record.time, record.seq.value_or(0), record.span, payloads_.size(),
                         layout_for(*record.type, flags),
                         record.stack != nullptr ? place_of(record.stack) : 0});
  ++counts_[track.items.back().layout];
  if (record.type->kind == Kind::lost) reach_ = std::max(reach_, loss_of(record).until);
  track.last_rank = rank;
  payloads_.append(record.context);
  payloads_.append(record.fields);
  ++records_;
}

void BlockEncoder::add(const model::Run& run) {
  Track& track = track_for(*run.origin, run.items.front().time, run.first_seq + 1);
  std::uint64_t seq = run.first_seq;
  std::size_t size = 0;
  for (const model::Run::Item& item : run.items) size += item.fields.size();
  std::byte* out = payloads_.room(size);
  const std::byte* const start = payloads_.data();
  track.items.resize(track.items.size() + run.items.size());
  Item* item = &track.items.back() + 1 - run.items.size();
  for (auto next = run.items.begin(); next != run.items.end();) {
    const EventType* const type = next->type;
    const bool has_span = type->pairing != Pairing::none || next->span != 0;
    const std::uint32_t layout =
        layout_for(*type, has_span ? Layout::kHasSeq | Layout::kHasSpan : Layout::kHasSeq);
    const std::uint64_t first = seq;
    for (; next != run.items.end() && next->type == type && (has_span || next->span == 0); ++next) {
      item->time = next->time;
      item->seq = seq++;
      item->span = next->span;
      item->payload = static_cast<std::size_t>(out - start);
      item->layout = layout;
      (item++)->stack = 0;
      out = base::copy_bytes(out, next->fields);
    }
    counts_[layout] += seq - first;
  }
  payloads_.commit(out);
  track.last_rank = seq;
  records_ += run.items.size();
}

Summary BlockEncoder::summarise() const {
  if (records_ == 0) return {};
  Summary summary{{records_, Time::max(), Time::min(), reach_}};
  std::set<std::pair<std::uint32_t, std::uint32_t>> threads;
  for (const Track& track : tracks_) {
    threads.emplace(origins_[track.origin].pid, origins_[track.origin].tid);
    summary.times.first = std::min(summary.times.first, track.items.front().time);
    summary.times.last = std::max(summary.times.last, track.items.back().time);
  }
  summary.times.reach = std::max(summary.times.reach, summary.times.last);
  summary.threads.assign(threads.begin(), threads.end());
  std::map<std::string_view, std::uint64_t> by_name;
  for (std::size_t place = 0; place < layouts_.size(); ++place)
    by_name[layouts_[place].type->name] += counts_[place];
  for (const auto& [name, records] : by_name) summary.names.push_back({name, records});
  return summary;
}

void BlockEncoder::put_tables(base::ByteBuffer& out) const {
  std::map<const EventType*, std::size_t> places;
  std::vector<const EventType*> types;
  for (const Layout& layout : layouts_) {
    if (places.try_emplace(layout.type, types.size()).second) types.push_back(layout.type);
  }
  put_number(out, types.size());
  for (const EventType* const type : types) put_text(out, ctf::type_text(*type));
  put_number(out, layouts_.size());
  for (const Layout& layout : layouts_) {
    put_number(out, places.at(layout.type));
    put_number(out, layout.flags);
  }
  put_number(out, origins_.size());
  for (const auto& [pid, tid, process, thread, channel] : origins_) {
    put_number(out, pid);
    put_number(out, tid);
    for (const std::string& text : {process, thread, channel}) put_text(out, text);
  }
  put_number(out, frames_.size());
  for (const Frame* const frame : frames_) {
    for (const std::string_view text :
         {frame->function, frame->file, frame->module, frame->build_id})
      put_text(out, text);
    for (const std::uint64_t number :
         {std::uint64_t{frame->line}, frame->offset, std::uint64_t{frame->inlined}})
      put_number(out, number);
  }
  put_number(out, stacks_.size());
  for (std::size_t place = 0; place < stacks_.size(); ++place) {
    const auto [frame, caller] = stacks_[place];
    put_number(out, frame);
    // Its caller is most often the entry just before it.
    put_number(out, caller < 2 ? caller : place + 3 - caller);
  }
  put_number(out, tracks_.size());
  for (const Track& track : tracks_) {
    put_number(out, track.origin);
    put_number(out, track.items.size());
    put_number(out, fold(bits_of(track.items.front().time)));
    put_number(out, track.items.front().seq);
    put_number(out, track.items.front().span);
  }
}

// It changes `payloads`, which are offsets. `numbers` is room for as many.
void BlockEncoder::put_values(Body& body, const EventType& type, std::span<std::uint64_t> payloads,
                              std::span<std::uint64_t> numbers) const {
  std::vector<Leaf> leaves;
  add_leaves(type.context, leaves);
  add_leaves(type.fields, leaves);
  const ByteView bytes = payloads_.bytes();
  std::size_t passed = 0;  // of each payload, beyond its offset
  std::vector<ByteView> texts;
  for (const Leaf& leaf : leaves) {
    if (leaf.size != 0) {
      gather(leaf, bytes.data() + std::exchange(passed, passed + leaf.size), payloads, numbers);
      put_numbers(body, numbers);
      continue;
    }
    texts.clear();
    for (std::uint64_t& offset : payloads) {
      const std::size_t size = sizeof(std::uint32_t) +
                               (base::load<std::uint32_t>(&bytes[offset + passed]) & kLengthMask);
      texts.push_back(bytes.subspan(std::exchange(offset, offset + size) + passed, size));
    }
    put_texts(body, texts);
  }
}

void BlockEncoder::encode(Body& body) const {
  put_tables(body.bytes);
  // Each of these has the records of one layout after those of another.
  enum Column : std::uint8_t {
    kTimes,
    kSeqs,
    kSpans,
    kStacks,
    kPayloads,
    kChoices,
    kOpen,
    kColumns
  };
  const std::size_t size = stride_for(records_);
  if (body.room.size() < kColumns * size) body.room.resize(kColumns * size);
  std::uint64_t* const room = body.room.data();
  std::vector<std::size_t> rows(counts_.size());
  std::exclusive_scan(counts_.begin(), counts_.end(), rows.begin(), std::size_t{0});
  std::vector<SpanGuess::Part> parts(layouts_.size());
  std::ranges::transform(layouts_, parts.begin(), SpanGuess::part_of);
  std::uint64_t* choice = room + kChoices * size;
  for (const Track& track : tracks_) {
    std::uint64_t time = bits_of(track.items.front().time);
    std::uint64_t seq = track.items.front().seq;
    SpanGuess spans(track.items.front().span, room + kOpen * size);
    for (const Item& item : track.items) {
      const Layout layout = layouts_[item.layout];
      std::uint64_t* const row = room + rows[item.layout]++;
      *choice++ = item.layout;
      row[kTimes * size] = bits_of(item.time) - std::exchange(time, bits_of(item.time));
      row[kPayloads * size] = item.payload;
      if (layout.has(Layout::kHasSeq))
        row[kSeqs * size] = fold(item.seq - std::exchange(seq, item.seq + 1));
      if (layout.has(Layout::kHasStack)) row[kStacks * size] = item.stack;
      spans.take(parts[item.layout], [&](std::uint64_t guess) {
        row[kSpans * size] = fold(item.span - guess);
        return item.span;
      });
    }
  }
  put_numbers(body, {room + kChoices * size, records_});
  for (std::size_t place = 0; place < layouts_.size(); ++place) {
    const Layout& layout = layouts_[place];
    const auto column = [&](Column which) {
      return std::span(room + which * size + rows[place] - counts_[place], counts_[place]);
    };
    put_numbers(body, column(kTimes));
    if (layout.has(Layout::kHasSeq)) put_numbers(body, column(kSeqs));
    if (layout.has(Layout::kHasSpan)) put_numbers(body, column(kSpans));
    if (layout.has(Layout::kHasStack)) put_numbers(body, column(kStacks));
    put_values(body, *layout.type, column(kPayloads), column(kTimes));
  }
}

void BlockEncoder::clear() {
  // More would hold memory that one busy thread had needed.
  constexpr std::size_t kMostSpare = 4;
  std::vector<std::vector<Item>> spare = std::move(spare_items_);
  for (Track& track : tracks_) {
    track.items.clear();
    if (spare.size() < kMostSpare) spare.push_back(std::move(track.items));
  }
  base::ByteBuffer payloads = std::move(payloads_);
  payloads.clear_and_trim(kMostGrowth);
  *this = {};
  spare_items_ = std::move(spare);
  payloads_ = std::move(payloads);
}

}  // namespace lookback::packed
