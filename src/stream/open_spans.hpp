// The spans that have begun and not ended. Everything that pairs or nests spans uses this table.
//
// Nearly every span is a scope, which ends on its own thread before the one around it. Those are on
// the thread's path, a stack, where a begin is a push and an end a pop. The others are loose, in a
// hash table: spans with an id, and scopes that are no longer known to enclose what the thread
// does. That happens when an outer span ends first (a longjmp, or fibres that cross), when records
// were lost, and when the thread exits. A loose span still pairs if its end comes.
//
// A loss puts a span in doubt, unless the process itself has kept it as an outlier, and so vouches
// for when it ended or that it has not.
//
// Every begin leaves the table exactly once: with its end, or abandoned.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "model/views.hpp"
#include "stream/losses.hpp"

namespace lookback::stream {

struct OpenSpan {
  // Needs Keep::values. It lasts as long as this does.
  [[nodiscard]] Record begin() const;

  const EventType* type = nullptr;
  std::uint64_t number = 0;  // Record::span
  Time from{};
  std::uint64_t ordinal = 0;  // counts all begins, so it is the same in each reading
  std::optional<std::uint64_t> seq{};
  Time thread_exit = Time::max();
  Time vouched_until = Time::min();  // it is known not to have ended before this

  const Stack* stack = nullptr;
  const SourceLabel* source = nullptr;
  std::shared_ptr<const Origin> origin{};
  std::string payload{};
  std::uint32_t context_size = 0;
  bool truncated = false;
};

using SpanPath = std::span<const OpenSpan>;  // outermost first

class OpenSpans {
 public:
  // Past either limit, older spans of the name that has most are abandoned, and warnings() says so.
  static constexpr std::size_t kMaxSpans = 2'000'000;
  static constexpr std::size_t kMaxPayloadBytes = std::size_t{512} << 20;
  // A decoder may move a record's time by a few nanoseconds, to keep its thread's order.
  static constexpr Duration kSameMoment{8};

  enum class Keep : std::uint8_t { times, values };
  // Gets each span whose end will never be found.
  using Abandon = std::function<void(const OpenSpan&)>;

  explicit OpenSpans(Keep keep, Abandon abandon = {}, std::size_t max_spans = kMaxSpans)
      : keep_(keep), abandon_(std::move(abandon)), max_spans_(max_spans) {}

  // Takes any record, in time order. Gives the span that it begins or ends, until the next call.
  // An end gives none if its begin is missing or in doubt.
  const OpenSpan* take(const Record& record) {
    if (record.type->pairing != Pairing::none) {
      return record.type->kind == Kind::begin ? &begin(record) : end(record);
    }
    if (record.type->kind == Kind::lost) [[unlikely]] {
      note_loss(record);
    }
    return nullptr;
  }
  // For a record of Role::outlier.
  void note_outlier(const Record& record);

  // In these, `thread` is a model::thread_key().
  void end_thread(std::uint64_t thread, Time time);
  [[nodiscard]] SpanPath path_of(std::uint64_t thread) const;

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [key, span] : loose_) visit(span);
    for (const auto& [key, thread] : threads_) {
      for (const OpenSpan& span : SpanPath(thread.slots.data(), thread.depth)) visit(span);
    }
  }
  // The span with an id that this thread's process has open, or null.
  [[nodiscard]] const OpenSpan* find_id(std::uint64_t thread, const EventType& type,
                                        std::uint64_t id) const;

  // The oldest first.
  void abandon_all();

  // One record for the span that `end` has just ended: the call site, the context and the fields
  // of its begin, then the fields of its end, and its duration. It lasts until the next call.
  const Record& whole(const OpenSpan& span, const Record& end);

  [[nodiscard]] bool is_empty() const { return count_ == 0; }
  [[nodiscard]] const Losses& losses() const { return losses_; }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Thread {
    std::vector<OpenSpan> slots;  // those past `depth` are kept for their memory
    std::size_t depth = 0;
    std::shared_ptr<const Origin> origin;
  };
  struct Recent {
    std::uint64_t key;
    Thread* thread;
  };
  struct Key {
    std::uint64_t writer;  // the thread, or for an id its process
    std::uint64_t number;
    std::uint32_t name;
    Pairing pairing;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return base::hash_of(key.writer, key.name) + key.number;
    }
  };
  using Loose = std::unordered_map<Key, OpenSpan, Hash>;

  static Key key_of(std::uint64_t thread, const EventType& type, std::uint64_t number);
  Thread& thread_for(std::uint64_t key);
  Thread& find_thread(std::uint64_t key);
  const OpenSpan& begin(const Record& record);
  const OpenSpan* end(const Record& record);
  OpenSpan* find_out_of_turn(std::uint64_t key, Thread& thread, const Record& end);
  void note_loss(const Record& lost);
  void vouch_for(OpenSpan& span, const Record& begin);
  OpenSpan& loose_slot(const Key& key);
  void loosen(std::uint64_t key, Thread& thread, std::size_t depth);
  void abandon(const OpenSpan& span);
  void abandon_oldest(std::optional<std::uint32_t> name);
  void make_room();

  Keep keep_;
  Abandon abandon_;
  std::size_t max_spans_;
  std::map<std::uint64_t, Thread> threads_;
  std::size_t sweep_at_ = 0;
  std::array<Recent, 64> recent_{};  // by the low bits of the tid
  Loose loose_;
  Loose::node_type spare_;  // the last loose span to end, so that the next needs no allocation
  std::size_t count_ = 0;
  std::size_t payload_bytes_ = 0;
  std::uint64_t begins_ = 0;
  Losses losses_;
  std::vector<std::pair<std::uint32_t, model::Outlier>> outliers_;  // by process; about to begin
  std::map<std::string_view, std::uint64_t> forgotten_;             // by name
  // By the index of a begin's type: the types of its ends, and of the whole spans.
  std::vector<std::vector<std::pair<const EventType*, const EventType*>>> whole_types_;
  base::ByteBuffer whole_payload_;
  Record whole_;
};

}  // namespace lookback::stream
