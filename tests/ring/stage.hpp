// A puppet under a test's control, and the accounts of what readers make of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <lookback/reader.hpp>

#include "buffer/buffer.hpp"
#include "support/child.hpp"
#include "support/end_to_end.hpp"

namespace lookback::testing {

using Points = std::set<std::string>;

// The names of all the test points in the sources.
Points points_in_sources();

// Takes the puppet's records. Throws on one that is wrong or that comes twice.
struct Ledger {
  void write(const Record& record);

  // What the reader has now.
  void take_from(Reader& reader);
  // The same, to the end of its source, which must be undamaged.
  void take_all_from(Reader& reader);

  [[nodiscard]] std::uint64_t total() const { return records.size() + lost; }
  [[nodiscard]] std::uint64_t lost_to(const std::string& cause) const;
  [[nodiscard]] bool has(std::uint32_t writer, std::uint32_t number) const {
    return records.contains({writer, number});
  }

  // By writer and number; the value is the record's own `seq`.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::optional<std::uint64_t>> records;
  std::uint64_t lost = 0;
  std::map<std::string, std::uint64_t> lost_by_cause;
};

// A consumer and its accounts.
class Drain {
 public:
  Drain(const std::string& source, Consumer::WhenFull mode) : consumer(source, mode) {}

  // Takes all that there is now.
  void run(Consumer::Take take = Consumer::Take::partial);

  Consumer consumer;
  Ledger ledger;

 private:
  Decoder decoder_;
  std::size_t described_ = 0;
};

enum class Machine : std::uint8_t { native, aarch64 };

// Why the puppet can't run on `machine`, or nothing if it can.
std::optional<std::string> obstacle_to(Machine machine);

// See puppet.cpp for the commands. One at a time, since readers find it through the environment.
class Stage {
 public:
  // `settings` are those of the default channel, in which a sub-buffer has 4 KiB.
  explicit Stage(const std::string& settings, Machine machine = Machine::native);

  // Returns false if thread 0 has stalled.
  bool tell(const std::string& command);
  // The two halves of tell().
  void send(const std::string& command) { child.write_line(command); }
  bool await_answer();
  [[nodiscard]] bool has_answered() const;

  [[nodiscard]] Points reached();
  [[nodiscard]] std::uint64_t returned() const { return returned_; }
  [[nodiscard]] std::string source() const { return "pid:" + child.pid_text(); }

  // What a new reader gets.
  [[nodiscard]] Ledger read() const;
  [[nodiscard]] std::shared_ptr<buffer::Buffer> buffer() const;
  void resize(std::uint32_t sub_buffers) const;
  void clear() const;

  // Throws unless the puppet exits cleanly, as it doesn't after a sanitizer's report.
  void finish();

 private:
  TemporaryFolder folder_{"/dev/shm"};
  std::uint64_t returned_ = 0;
  std::size_t answers_ = 0;
  Points words_;

 public:
  Child child;
};

}  // namespace lookback::testing
