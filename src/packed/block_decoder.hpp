#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "model/stacks.hpp"
#include "packed/block.hpp"
#include "packed/sections.hpp"

namespace lookback::packed {

// Blocks repeat their types, which are parsed once. Any thread may use it.
class KnownTypes {
 public:
  // Throws Malformed.
  const EventType& find(std::string_view text);

 private:
  std::mutex mutex_;
  std::map<std::string, const EventType*, std::less<>> types_;
};

class DecodedBlock {
 public:
  // Without `stacks`, records have none. Throws Malformed.
  DecodedBlock(ByteView body, const Summary::Times& times, KnownTypes& types,
               model::StackPool* stacks);

  [[nodiscard]] std::size_t size() const { return size_; }
  // In the order of stream::comes_before(). It lasts as long as this does.
  void get(std::size_t place, Record& record) const { fill(order_[place], record); }
  [[nodiscard]] Time time_at(std::size_t place) const { return Time(Duration(order_[place].time)); }
  [[nodiscard]] std::size_t count_before(Time time) const {
    const std::span keys(order_.get(), size_);
    return static_cast<std::size_t>(
        std::ranges::lower_bound(keys, time.time_since_epoch().count(), {}, &Key::time) -
        keys.begin());
  }
  void set_pid(std::uint32_t pid) {
    for (Origin& origin : origins_) origin.pid = pid;
  }

 private:
  struct Item {
    std::uint64_t seq;
    std::uint64_t span;
    const std::byte* payload;
    std::uint32_t stack;  // its place
    std::uint32_t context_size;
    std::uint32_t fields_size;
    std::uint32_t layout;
    std::uint32_t origin;
  };
  struct Key {
    std::int64_t time;
    std::size_t item;
  };
  struct Columns;

  void fill(const Key& key, Record& record) const {
    const Item& item = items_[key.item];
    const Layout& layout = layouts_[item.layout];
    // One member at a time: a copy of a whole record would wait for its narrow stores.
    record.type = layout.type;
    record.origin = &origins_[item.origin];
    record.time = Time(Duration(key.time));
    record.seq.emplace(item.seq);
    if (!layout.has(Layout::kHasSeq)) record.seq.reset();
    record.span = item.span;
    record.context = {item.payload, item.context_size};
    record.fields = {item.payload + item.context_size, item.fields_size};
    record.truncated = layout.has(Layout::kTruncated);
    record.duration.reset();
    record.stack = layout.has(Layout::kHasStack) ? stacks_[item.stack] : nullptr;
    record.source = nullptr;
  }
  void take_tables(Unread& in, KnownTypes& types);
  void take_stacks(Unread& in, model::StackPool* pool);
  void take_columns(Unread& in, const Layout& layout, Columns& columns);
  void take_values(Unread& in, const EventType& type, Columns& columns);
  void put_in_order(std::vector<std::size_t> track_ends);

  std::vector<Origin> origins_;
  std::vector<Layout> layouts_;
  std::vector<const Stack*> stacks_;
  std::vector<std::unique_ptr<std::byte[]>> payloads_;  // by layout
  std::size_t room_left_;                               // for those
  std::size_t size_ = 0;
  std::unique_ptr<Item[]> items_;
  std::unique_ptr<Key[]> order_;
};

}  // namespace lookback::packed
