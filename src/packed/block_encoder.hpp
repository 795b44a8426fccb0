#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "model/run.hpp"
#include "packed/block.hpp"
#include "packed/columns.hpp"
#include "packed/sections.hpp"

namespace lookback::packed {

// Copies of some records of a block.
struct Sifted {
  std::vector<Record> records;  // which point into the rest
  std::vector<Origin> origins;
  std::vector<Stack> stacks;
  base::ByteBuffer payloads;
};

// Collects records. That is quick, and the rest of the work can be left to another thread.
class BlockEncoder {
 public:
  void add(const Record& record);
  void add(const model::Run& run);

  [[nodiscard]] std::size_t records() const { return records_; }
  [[nodiscard]] std::size_t payload_size() const { return payloads_.size(); }

  [[nodiscard]] Summary summarise() const;
  // The records that an outline may need, if time is cut into slices after each of `cuts`.
  [[nodiscard]] std::unique_ptr<Sifted> sift(std::span<const Time> cuts) const;
  void encode(Body& body) const;
  // Keeps its memory.
  void clear();

 private:
  struct Item {
    Time time;
    std::uint64_t seq;
    std::uint64_t span;
    std::size_t payload;  // its offset
    std::uint32_t layout;
    std::uint32_t stack;
  };
  struct Track {
    std::uint32_t origin;
    std::vector<Item> items{};
    std::uint64_t last_rank = 0;
  };
  struct StackEntry {
    auto operator<=>(const StackEntry&) const = default;

    std::uint32_t frame;
    std::uint32_t caller;  // 0 for none, 1 for frames that were cut off, or else its place plus 2
  };
  class Sieve;

  Track& track_for(const Origin& origin, Time time, std::uint64_t rank);
  void add_layout(const Layout& layout, std::size_t key);
  std::uint32_t layout_for(const EventType& type, std::uint8_t flags);
  std::uint32_t place_of(const Stack* stack);
  void put_tables(base::ByteBuffer& out) const;
  void put_values(Body& body, const EventType& type, std::span<std::uint64_t> payloads,
                  std::span<std::uint64_t> numbers) const;

  std::vector<Origin> origins_;
  std::unordered_multimap<std::uint32_t, std::size_t> open_tracks_;  // by tid
  std::vector<Track> tracks_;
  std::size_t last_track_ = 0;
  std::vector<std::vector<Item>> spare_items_;
  std::vector<Layout> layouts_;
  std::vector<std::size_t> counts_;           // of each one's records
  std::vector<std::uint32_t> layout_places_;  // by the type's index and the flags, from 1
  std::vector<const Frame*> frames_;
  std::unordered_map<const Frame*, std::uint32_t> frame_places_;
  std::vector<StackEntry> stacks_;
  std::unordered_map<std::uint64_t, std::uint32_t> stack_places_;
  std::vector<const Frame*> walked_;
  base::ByteBuffer payloads_;
  std::size_t records_ = 0;
  Time reach_ = Time::min();  // of its losses
};

}  // namespace lookback::packed
