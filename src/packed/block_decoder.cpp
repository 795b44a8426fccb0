#include "packed/block_decoder.hpp"

#include <algorithm>
#include <cstring>

#include "base/durations.hpp"
#include "ctf/sidecar.hpp"
#include "model/payload.hpp"
#include "packed/columns.hpp"
#include "stream/merge.hpp"

namespace lookback::packed {
namespace {

struct StoredTrack {
  std::uint32_t origin;
  std::size_t records;
  std::uint64_t time;
  std::uint64_t seq;
  std::uint64_t span;
};

std::vector<StoredTrack> take_tracks(Unread& in, std::size_t origins, std::uint64_t records) {
  std::vector<StoredTrack> tracks;
  for (std::size_t left = in.count(); left != 0; --left) {
    tracks.push_back({static_cast<std::uint32_t>(in.index(origins)), in.number(records),
                      unfold(in.number()), in.number(), in.number()});
    require(tracks.back().records != 0);
    records -= tracks.back().records;
  }
  require(records == 0);
  return tracks;
}

template <class Number>
void scatter(std::span<const std::uint64_t> numbers, std::byte* bytes,
             std::span<std::uint64_t> offsets) {
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    base::store(bytes + offsets[at], static_cast<Number>(numbers[at]));
    offsets[at] += sizeof(Number);
  }
}

// One leaf's values, as they are stored.
struct StoredValues {
  // Moves each offset past its value.
  void write(std::byte* bytes, std::span<std::uint64_t> offsets) const {
    if (size == 1) scatter<std::uint8_t>(numbers, bytes, offsets);
    if (size == 2) scatter<std::uint16_t>(numbers, bytes, offsets);
    if (size == 4) scatter<std::uint32_t>(numbers, bytes, offsets);
    if (size == 8) scatter<std::uint64_t>(numbers, bytes, offsets);
    for (std::size_t at = 0; at < texts.size(); ++at) {
      const auto [word, text] = texts[at];
      const std::byte* const end =
          base::copy_bytes(base::store(bytes + offsets[at], word), {text, word & kLengthMask});
      offsets[at] = static_cast<std::size_t>(end - bytes);
    }
  }

  std::uint8_t size;
  std::vector<std::uint64_t> numbers{};
  std::vector<StoredText> texts{};
};

bool has_array(const std::vector<Field>& fields) {
  return std::ranges::any_of(fields, [](const Field& field) {
    return field.shape == Shape::array ||
           (field.shape == Shape::structure && has_array(field.members));
  });
}

}  // namespace

const EventType& KnownTypes::find(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  auto known = types_.find(text);
  if (known == types_.end()) {
    const EventType* const type = ctf::parse_type(text);
    require(type != nullptr);
    known = types_.emplace(text, type).first;
  }
  return *known->second;
}

struct DecodedBlock::Columns {
  enum Column : std::uint8_t { kTimes, kSeqs, kSpans, kStacks, kStarts, kFields, kEnds, kColumns };

  // Each column has the records of one layout after those of another.
  [[nodiscard]] std::span<std::uint64_t> of(Column column) const {
    return {first + column * stride, count};
  }

  std::size_t count = 0;
  std::uint64_t* first = nullptr;
  std::size_t stride = 0;
  const std::byte* payloads = nullptr;
  const std::uint64_t* next = nullptr;
  SpanGuess::Part part = SpanGuess::kNone;
  bool has_seq = false;
};

DecodedBlock::DecodedBlock(ByteView body, const Summary::Times& times, KnownTypes& types,
                           model::StackPool* stacks)
    : room_left_(body.size() + kMostGrowth) {
  require(times.records <= kMostRecordsInBlock);
  Unread in(body);
  take_tables(in, types);
  take_stacks(in, stacks);
  const std::vector<StoredTrack> tracks = take_tracks(in, origins_.size(), times.records);
  const std::size_t size = stride_for(times.records);
  const auto room = std::make_unique_for_overwrite<std::uint64_t[]>((Columns::kColumns + 2) * size);
  const std::span choices(&room[Columns::kColumns * size], times.records);
  std::uint64_t* const open_spans = choices.data() + size;
  take_numbers(in, choices);
  std::vector<Columns> all(layouts_.size());
  for (const std::uint64_t choice : choices) {
    require(choice < all.size());
    ++all[choice].count;
  }
  std::uint64_t* first = room.get();
  for (std::size_t place = 0; place < all.size(); ++place) {
    Columns& columns = all[place];
    columns.next = columns.first = std::exchange(first, first + columns.count);
    columns.stride = size;
    take_columns(in, layouts_[place], columns);
  }

  items_ = std::make_unique_for_overwrite<Item[]>(size);
  order_ = std::make_unique_for_overwrite<Key[]>(size);
  std::vector<std::size_t> track_ends;
  for (StoredTrack track : tracks) {
    SpanGuess spans(track.span, open_spans);
    std::int64_t previous = base::nanoseconds_of(times.first);
    bool is_in_order = true;
    for (std::size_t at = size_; at < size_ + track.records; ++at) {
      Columns& columns = all[choices[at]];
      const std::uint64_t* const row = columns.next++;
      const auto time = static_cast<std::int64_t>(track.time += row[Columns::kTimes * size]);
      is_in_order &= time >= std::exchange(previous, time);
      Item& item = items_[at];
      item.seq = track.seq + unfold(row[Columns::kSeqs * size]);
      track.seq = item.seq + (columns.has_seq ? 1 : 0);
      item.span = spans.take(columns.part, [&](std::uint64_t guess) {
        return guess + unfold(row[Columns::kSpans * size]);
      });
      item.payload = columns.payloads + row[Columns::kStarts * size];
      item.context_size =
          static_cast<std::uint32_t>(row[Columns::kFields * size] - row[Columns::kStarts * size]);
      item.fields_size =
          static_cast<std::uint32_t>(row[Columns::kEnds * size] - row[Columns::kFields * size]);
      item.stack = static_cast<std::uint32_t>(row[Columns::kStacks * size]);
      item.layout = static_cast<std::uint32_t>(choices[at]);
      item.origin = track.origin;
      order_[at] = {time, at};
    }
    require(is_in_order && previous <= base::nanoseconds_of(times.last));
    track_ends.push_back(size_ += track.records);
  }
  put_in_order(std::move(track_ends));
}

void DecodedBlock::take_tables(Unread& in, KnownTypes& types) {
  std::vector<const EventType*> own;
  for (std::size_t left = in.count(); left != 0; --left) own.push_back(&types.find(in.text()));
  for (std::size_t left = in.count(); left != 0; --left) {
    layouts_.push_back(
        {own[in.index(own.size())], static_cast<std::uint8_t>(in.number(Layout::kAllFlags))});
    require(layouts_.back().type->has_stack || !layouts_.back().has(Layout::kHasStack));
  }
  for (std::size_t left = in.count(); left != 0; --left) {
    origins_.push_back({in.small_number(), in.small_number(), std::string(in.text()),
                        std::string(in.text()), std::string(in.text())});
  }
}

void DecodedBlock::take_stacks(Unread& in, model::StackPool* pool) {
  std::vector<const Frame*> frames;
  for (std::size_t left = in.count(); left != 0; --left) {
    Frame frame;
    for (std::string_view* const text :
         {&frame.function, &frame.file, &frame.module, &frame.build_id})
      *text = in.text();
    frame.line = in.small_number();
    frame.offset = in.number();
    frame.inlined = in.number(1) != 0;
    frames.push_back(pool != nullptr ? &intern(frame) : nullptr);
  }
  for (std::size_t left = in.count(); left != 0; --left) {
    const Frame* const frame = frames[in.index(frames.size())];
    const std::uint64_t link = in.number(stacks_.size() + 1);
    const Stack* const caller = link < 2 ? nullptr : stacks_[stacks_.size() + 1 - link];
    stacks_.push_back(
        pool != nullptr
            ? pool->add({frame, caller, caller != nullptr ? caller->truncated : link == 1})
            : nullptr);
  }
}

void DecodedBlock::take_columns(Unread& in, const Layout& layout, Columns& columns) {
  require(columns.count != 0);
  columns.part = SpanGuess::part_of(layout);
  columns.has_seq = layout.has(Layout::kHasSeq);
  const auto take = [&](Columns::Column column, bool is_present) {
    is_present ? take_numbers(in, columns.of(column))
               : void(std::ranges::fill(columns.of(column), 0));
  };
  take(Columns::kTimes, true);
  take(Columns::kSeqs, columns.has_seq);
  take(Columns::kSpans, layout.has(Layout::kHasSpan));
  take(Columns::kStacks, layout.has(Layout::kHasStack));
  if (layout.has(Layout::kHasStack)) {
    for (const std::uint64_t stack : columns.of(Columns::kStacks)) require(stack < stacks_.size());
  }
  take_values(in, *layout.type, columns);
  if (!has_array(layout.type->context) && !has_array(layout.type->fields)) return;
  // Only an array can have a length that doesn't suit it.
  for (std::size_t row = 0; row < columns.count; ++row) {
    const ByteView payload(columns.payloads + columns.of(Columns::kStarts)[row],
                           columns.payloads + columns.of(Columns::kEnds)[row]);
    const auto context = model::check_payload(layout.type->context, payload);
    require(context && model::check_payload(layout.type->fields, payload.subspan(context->size)));
  }
}

void DecodedBlock::take_values(Unread& in, const EventType& type, Columns& columns) {
  std::vector<Leaf> leaves;
  add_leaves(type.context, leaves);
  const std::size_t in_context = leaves.size();
  add_leaves(type.fields, leaves);
  const auto use_room = [this](std::size_t size) {
    require(size <= room_left_);
    room_left_ -= size;
  };
  std::vector<StoredValues> all;
  const std::span sizes = columns.of(Columns::kEnds);
  std::ranges::fill(sizes, 0);
  std::size_t fixed = 0;
  for (const Leaf& leaf : leaves) {
    const std::size_t least = leaf.size != 0 ? leaf.size : sizeof(std::uint32_t);
    use_room(least * columns.count);
    fixed += least;
    StoredValues& values = all.emplace_back(StoredValues{leaf.size});
    values.numbers.resize(leaf.size != 0 ? columns.count : 0);
    take_numbers(in, values.numbers);
    if (leaf.size == 0) values.texts = take_texts(in, columns.count);
    for (std::size_t row = 0; row < values.texts.size(); ++row) {
      use_room(values.texts[row].length_word & kLengthMask);
      sizes[row] += values.texts[row].length_word & kLengthMask;
    }
  }
  // The sizes become starts, and writing the values makes ends of those.
  std::size_t total = 0;
  for (std::uint64_t& size : sizes) size = std::exchange(total, total + fixed + size);
  std::ranges::copy(sizes, columns.of(Columns::kStarts).begin());
  std::ranges::copy(sizes, columns.of(Columns::kFields).begin());
  std::byte* const bytes =
      payloads_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(total)).get();
  columns.payloads = bytes;
  for (std::size_t place = 0; place < all.size(); ++place) {
    all[place].write(bytes, sizes);
    if (place + 1 == in_context) std::ranges::copy(sizes, columns.of(Columns::kFields).begin());
  }
}

// Each track is in order, so neighbours are merged until one is left.
void DecodedBlock::put_in_order(std::vector<std::size_t> track_ends) {
  const auto wins_tie = [this](const Key& one, const Key& other) {
    std::array<Record, 2> records;
    fill(one, records[0]);
    fill(other, records[1]);
    return stream::comes_before(records[0], records[1]);
  };
  const auto is_before = [&](const Key& one, const Key& other) {
    return one.time != other.time ? one.time < other.time : wins_tie(one, other);
  };
  auto merged = std::make_unique_for_overwrite<Key[]>(track_ends.size() > 1 ? size_ : 0);
  for (; track_ends.size() > 1; order_.swap(merged)) {
    std::size_t kept = 0;
    for (std::size_t at = 0, start = 0; at < track_ends.size(); at += 2) {
      const std::size_t middle = track_ends[at];
      const std::size_t end = track_ends[std::min(at + 1, track_ends.size() - 1)];
      const Key* const keys = order_.get();
      std::merge(keys + start, keys + middle, keys + middle, keys + end, merged.get() + start,
                 is_before);
      start = track_ends[kept++] = end;
    }
    track_ends.resize(kept);
  }
}

}  // namespace lookback::packed
