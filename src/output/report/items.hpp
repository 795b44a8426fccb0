// Turns records into the items that a page draws.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "model/kept_record.hpp"
#include "output/report/detail.hpp"
#include "output/report/tables.hpp"
#include "state/observer.hpp"

namespace lookback::output::report {

// A record, a whole span, the time in one scheduling state, or a summary of several of these.
struct Item {
  enum Flag : std::uint8_t { no_begin = 1, no_end = 2, truncated = 4 };

  Time start{};
  Time end{};
  // The count of a loss or a summary, the weight of a sample or an allocation, the bits of a
  // counter's double, or the CPU of a scheduling state.
  std::uint64_t value = 0;
  std::uint32_t type = 0;
  std::uint32_t thread = 0;
  std::uint32_t stack = 0;
  std::uint32_t text_offset = 0;
  std::uint32_t text_size = 0;
  std::uint8_t flags = 0;
};

class Items {
 public:
  explicit Items(Detail detail) : detail_(std::move(detail)) {}

  // Takes the intervals of state::read_intervals(), with scheduling.
  void take(const state::Interval& interval);

  // Puts the items in order. Each of `spans`, which were taken before, gets an item whatever the
  // limit. Gives the places of those items.
  std::vector<std::size_t> finish(const std::vector<state::Interval>& spans);

  // By start; a span before those inside it.
  [[nodiscard]] const std::vector<Item>& items() const { return items_; }
  // With tabs between: a cross-thread span's id, the fields or a log's message, and the context.
  // Escaped as for a terminal.
  [[nodiscard]] std::string_view text_of(const Item& item) const {
    return text_.text().substr(item.text_offset, item.text_size);
  }
  [[nodiscard]] const Tables& tables() const { return tables_; }
  [[nodiscard]] const Detail& detail() const { return detail_; }
  // Whether later items lack their text, since a browser could not hold more.
  [[nodiscard]] bool text_is_cut() const { return text_is_cut_; }

 private:
  struct ThreadSummary {
    std::optional<std::size_t> summary;
    std::uint64_t summary_cell = 0;
  };
  struct CounterCell {
    std::uint64_t cell = 0;
    bool is_filled = false;
    std::array<model::KeptRecord, 3> records;  // the least, the greatest and the last
  };
  struct Pile {
    std::size_t item = 0;
    std::uint64_t cell = 0;
  };

  Item item_of(const Record& record, Time from, Time until);
  void write_text(Item& item, const Record& record);
  void keep(Item item, const Record& record);
  bool has_room_for(const Item& item, const Record& record);

  [[nodiscard]] std::uint64_t cell_of(Time time) const;
  void summarise(const Item& item, const Record& record);
  void add_to_pile(const Item& item, std::uint64_t cell);
  void add_to_counter(const Item& item, const Record& record, std::uint64_t cell);
  void flush(CounterCell& counter);

  void sort();
  std::optional<std::size_t> find(const Item& wanted, std::size_t among);

  Detail detail_;
  Tables tables_;
  std::vector<Item> items_;
  base::ByteBuffer text_;
  std::string message_;
  bool text_is_cut_ = false;

  std::vector<ThreadSummary> threads_;

  std::uint64_t cost_inside_ = 0;    // of the windows
  std::uint64_t cost_reaching_ = 0;  // of spans that reach into one, or have no end
  std::uint64_t cost_notable_ = 0;   // of warnings, errors, marks and losses outside them
  std::uint64_t pile_count_ = 0;
  std::unordered_map<std::uint64_t, CounterCell> counters_;  // by process and type
  std::map<std::array<std::uint32_t, 3>, Pile> piles_;       // by thread, type and stack
};

}  // namespace lookback::output::report
