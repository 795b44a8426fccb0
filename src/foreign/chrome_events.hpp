// The events of a Chrome trace, collected in the file's order and not yet paired.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "foreign/chrome_json.hpp"

namespace lookback::foreign::chrome {

// The events "X" (which gives two entries), "B", "E", "b", "e", "i" and "C".
enum class Phase : std::uint8_t {
  complete_begin,
  complete_end,
  begin,
  end,
  async_begin,
  async_end,
  instant,
  counter,
};

// What will be one record. Names, forms and threads are indexes into the tables of Events.
struct Entry {
  std::int64_t time = 0;       // in nanoseconds, as the file counts them
  std::int64_t other_end = 0;  // of a complete event
  std::uint64_t span = 0;      // of a complete event, its number; of an async one, its key's
  std::size_t payload = 0;     // where it starts in Events::payloads
  std::size_t context_size = 0;
  std::size_t fields_size = 0;
  std::uint32_t name = 0;
  std::uint32_t form = 0;
  std::uint32_t thread = 0;
  Phase phase = Phase::instant;
  bool is_cut = false;
};

struct Form {
  std::vector<Field> context;
  std::vector<Field> fields;
};

struct Thread {
  std::string pid;  // as written, which need not be a number
  std::string tid;
  std::string name{};
  bool has_begins = false;
  // Whether a complete event starts before the one ahead of it, as when each is written at its end.
  bool is_in_order_of_ends = false;
  std::int64_t latest_complete = INT64_MIN;
};

// Nothing unless it is a number of microseconds whose nanoseconds are in range.
std::optional<std::int64_t> nanoseconds_in(const Node& microseconds);

class Events {
 public:
  static constexpr std::uint32_t kNoName = 0;

  void take(const Node& event);

  std::vector<Entry> entries;
  std::string payloads;
  std::vector<std::string> names{""};
  std::vector<Form> forms{Form{}};
  std::vector<Thread> threads;
  std::map<std::string, std::string> process_names;
  std::map<std::string, std::uint64_t> left_out;  // how many, by what they are

 private:
  void take_metadata(const Node& event);
  void take_complete(const Node& event, std::int64_t time);
  void take_async(const Node& event, Phase phase, std::int64_t time);
  void take_counter(const Node& event, std::int64_t time);
  Entry& add(const Node& event, Phase phase, std::int64_t time, const std::string& name,
             const Node& arguments, const Node& id = {});
  std::uint32_t thread_of(const Node& event);

  std::unordered_map<std::string, std::uint32_t> name_numbers_{{"", kNoName}};
  std::unordered_map<std::string, std::uint32_t> form_numbers_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> thread_numbers_;
  std::map<std::vector<std::string>, std::uint64_t> async_keys_;
};

}  // namespace lookback::foreign::chrome
