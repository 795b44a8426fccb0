#include "model/whole_spans.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <vector>

#include "model/durations.hpp"
#include "model/kept_record.hpp"
#include "model/keys.hpp"

namespace lookback::model {
namespace {

constexpr std::size_t kMaxHeldBytes = std::size_t{96} << 20;
constexpr std::size_t kBytesPerBegin = 384;  // beside its payload
constexpr std::size_t kLargestReusedPayload = 256;
constexpr std::size_t kMaxSpareNodes = 256;

// The types of whole spans, and a number for each name.
class JoinedTypes {
 public:
  std::uint32_t name_number(const EventType& type) {
    if (type.index >= plans_.size()) plans_.resize(std::size_t{type.index} + 1);
    std::uint32_t& number = plans_[type.index].name_number;
    if (number == 0) [[unlikely]] {
      number = names_.try_emplace(type.name, names_.size() + 1).first->second;
    }
    return number;
  }

  // After name_number() for `begin`.
  const EventType& joined(const EventType& begin, const EventType& end) {
    auto& known = plans_[begin.index].by_end;
    for (const auto& [each, whole] : known) {
      if (each == &end) return *whole;
    }
    EventType whole = begin;
    whole.kind = Kind::end;
    whole.fields.insert(whole.fields.end(), end.fields.begin(), end.fields.end());
    return *known.emplace_back(&end, &intern(std::move(whole))).second;
  }

 private:
  struct Plan {
    std::uint32_t name_number = 0;
    std::vector<std::pair<const EventType*, const EventType*>> by_end{};
  };

  std::vector<Plan> plans_;  // by EventType::index
  std::unordered_map<std::string_view, std::uint32_t> names_;
};

class Joiner final : public Source {
 public:
  Joiner(std::unique_ptr<Source> source, const std::optional<Moment>& until, WholeSpans options)
      : source_(std::move(source)), options_(std::move(options)) {
    if (until && until->anchor == Moment::Anchor::epoch) {
      until_ = Time(until->offset);
    } else if (const std::optional<Extent> whole = until ? source_->extent() : std::nullopt) {
      until_ = resolve(*until, *whole);
    }
  }

  const Record* next() override {
    const Record* const record = next_joined();
    if (options_.tap && record != nullptr) options_.tap(*record);
    return record;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }

 private:
  struct Key {
    std::uint64_t writer;
    std::uint64_t span;
    std::uint32_t name;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return key.writer * 0x9E37'79B9'7F4A'7C15 + key.span + (std::uint64_t{key.name} << 32);
    }
  };
  struct Begin {
    KeptRecord record;
    std::uint64_t position = 0;
  };
  using Held = std::unordered_map<Key, Begin, Hash>;

  const Record* next_joined() {
    while (open_.empty()) {
      if (at_end_) return nullptr;
      const Record* const record = source_->next();
      if (record == nullptr || record->time > until_) [[unlikely]] {
        at_end_ = true;
        give_up(held_.size());
      } else if (record->type->pairing == Pairing::none) {
        return record;
      } else if (record->type->kind == Kind::end) {
        return join(*record);
      } else {
        if (options_.on_begin) options_.on_begin(*record);
        hold(*record);
        if (options_.begins == Begins::all) return record;
      }
    }
    given_up_ = std::move(open_.front());
    open_.pop_front();
    result_ = given_up_.mapped().record.view();
    return &result_;
  }

  Key key_of(const Record& edge) {
    const bool by_thread = edge.type->pairing == Pairing::thread;
    return {thread_key(process_key(edge), by_thread ? edge.origin->tid : 0), edge.span,
            types_.name_number(*edge.type)};
  }

  static std::size_t size_of(const Begin& begin) {
    return kBytesPerBegin + begin.record.payload_size();
  }

  void hold(const Record& record) {
    if (held_bytes_ > kMaxHeldBytes) give_up((held_.size() + 1) / 2);
    const Key key = key_of(record);
    if (const auto earlier = held_.find(key); earlier != held_.end()) give_up_on(earlier);
    Begin* begin = nullptr;
    if (spare_.empty()) {
      begin = &held_[key];
    } else {
      spare_.back().key() = key;
      begin = &held_.insert(std::move(spare_.back())).position->second;
      spare_.pop_back();
    }
    begin->record.assign(record);
    begin->position = begins_seen_++;
    held_bytes_ += size_of(*begin);
  }

  const Record* join(const Record& end) {
    if (!end.duration) return &end;
    Held::node_type node = held_.extract(key_of(end));
    result_ = end;
    if (node.empty()) {
      result_.duration.reset();  // its begin was given up, and is not to count twice
      return &result_;
    }
    held_bytes_ -= size_of(node.mapped());
    const Record begin = node.mapped().record.view();
    payload_.clear();
    payload_.append(begin.context);
    payload_.append(begin.fields);
    payload_.append(end.fields);
    result_.type = &types_.joined(*begin.type, *end.type);
    result_.context = payload_.bytes().first(begin.context.size());
    result_.fields = payload_.bytes().subspan(begin.context.size());
    result_.truncated = begin.truncated || end.truncated;
    result_.duration = std::max(between(begin.time, end.time), Duration{});
    result_.stack = begin.stack;
    if (spare_.size() < kMaxSpareNodes && payload_.size() <= kLargestReusedPayload) {
      spare_.push_back(std::move(node));
    }
    return &result_;
  }

  void give_up_on(Held::iterator begin) {
    held_bytes_ -= size_of(begin->second);
    Held::node_type node = held_.extract(begin);
    if (options_.begins == Begins::open_only) open_.push_back(std::move(node));
  }

  // The oldest first.
  void give_up(std::size_t count) {
    std::vector<Held::iterator> all;
    all.reserve(held_.size());
    for (auto begin = held_.begin(); begin != held_.end(); ++begin) all.push_back(begin);
    std::ranges::sort(all, {}, [](Held::iterator begin) { return begin->second.position; });
    for (std::size_t index = 0; index < count; ++index) give_up_on(all[index]);
  }

  std::unique_ptr<Source> source_;
  WholeSpans options_;
  Time until_ = Time::max();
  bool at_end_ = false;

  JoinedTypes types_;
  Held held_;
  std::size_t held_bytes_ = 0;
  std::uint64_t begins_seen_ = 0;
  std::vector<Held::node_type> spare_;  // so that a span costs no allocation
  std::deque<Held::node_type> open_;    // given up, and yet to be yielded

  Held::node_type given_up_;
  ByteBuffer payload_;
  Record result_;
};

}  // namespace

std::unique_ptr<SelectedSource> select_whole_spans(std::unique_ptr<Source> source,
                                                   const Selection& selection, WholeSpans options) {
  return select(std::make_unique<Joiner>(std::move(source), selection.until, std::move(options)),
                selection);
}

}  // namespace lookback::model
