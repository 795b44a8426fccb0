#include "model/event_pairs.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <lookback/value.hpp>

#include "filter/text.hpp"
#include "model/profiling.hpp"
#include "model/spans.hpp"

namespace lookback::model {
namespace {

EventPair parse_pair(std::string_view text) {
  std::string_view rest = text;
  std::optional<std::string_view> name;
  if (const std::size_t equals = rest.find('='); equals != std::string_view::npos) {
    name = filter::trim(rest.substr(0, equals));
    rest.remove_prefix(equals + 1);
  }
  std::vector<std::string> words;
  do {
    words.emplace_back(filter::trim(filter::take_while(rest, [](char c) { return c != ','; })));
  } while (filter::take(rest, ','));
  if (name == "" || words.size() < 2 || words.size() > 3 || std::ranges::count(words, "") != 0) {
    throw UsageError(fmt::format(
        "--pair: '{}' is not [NAME=]BEGIN,END[,KEY], such as query=db:start,db:done", text));
  }
  words.resize(3);
  return {std::string(name.value_or(words[0])), words[0], words[1], words[2]};
}

// The same in every run, unlike std::hash: 64-bit FNV-1a.
std::uint64_t id_of(const Value& key) {
  if (!has_length_word(key.shape())) return key.as_unsigned();
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const std::byte byte : key.as_bytes()) {
    hash = (hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100'0000'01B3;
  }
  return hash;
}

// Gives a thread's end the number of its latest open begin of that name.
class Nesting {
 public:
  std::uint32_t begin(const Record& record) {
    if (count_ == kMaxBegins) {
      open_.clear();
      count_ = 0;
    }
    ++count_;
    open_[place_of(record)].push_back({next_number(), record.time});
    return number_;
  }

  // Without a begin, it gets a number that no begin has.
  std::uint32_t end(const Record& record) {
    const auto stack = open_.find(place_of(record));
    if (stack == open_.end()) return next_number();
    const Begin begun = stack->second.back();
    stack->second.pop_back();
    if (stack->second.empty()) open_.erase(stack);
    --count_;
    return lost_since(*record.origin, begun.time) ? next_number() : begun.number;
  }

  void note_loss(const Record& lost) {
    const bool is_crowded = lost_until_.size() >= kMaxBegins;
    const Writer writer = is_crowded ? Writer{} : Writer{lost.origin->pid, lost.origin->tid};
    Time& until = lost_until_.try_emplace(writer, Time::min()).first->second;
    until = std::max({until, lost.time, loss_of(lost).until});
  }

 private:
  static constexpr std::size_t kMaxBegins = std::size_t{1} << 18;

  using Writer = std::pair<std::uint32_t, std::uint32_t>;  // pid and tid; 0 stands for any
  using Place = std::pair<Writer, std::string_view>;
  struct Begin {
    std::uint32_t number;
    Time time;
  };

  static Place place_of(const Record& record) {
    return {{record.origin->pid, record.origin->tid}, record.type->name};
  }

  // Even, since a call site's own numbers are odd.
  std::uint32_t next_number() { return number_ += 2; }

  [[nodiscard]] bool lost_since(const Origin& origin, Time time) const {
    const std::array writers{Writer{origin.pid, origin.tid}, Writer{origin.pid, 0}, Writer{}};
    return std::ranges::any_of(writers, [&](const Writer& writer) {
      const auto found = lost_until_.find(writer);
      return found != lost_until_.end() && found->second >= time;
    });
  }

  std::map<Place, std::vector<Begin>> open_;
  std::map<Writer, Time> lost_until_;
  std::size_t count_ = 0;
  std::uint32_t number_ = 0;
};

// It takes no hint to skip, since the nesting depends on every earlier record.
class EventPairSource final : public Source {
 public:
  EventPairSource(std::unique_ptr<Source> source, std::vector<EventPair> pairs)
      : source_(std::move(source)), pairer_(std::move(pairs)) {}

  const Record* next() override {
    const Record* const record = source_->next();
    return record != nullptr ? &pairer_.convert(*record) : nullptr;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }

 private:
  std::unique_ptr<Source> source_;
  EventPairer pairer_;
};

}  // namespace

std::vector<EventPair> parse_pairs(const std::vector<std::string>& texts) {
  std::vector<EventPair> pairs;
  std::map<std::string, std::tuple<Kind, std::string, std::string>> roles;
  for (const std::string& text : texts) {
    const EventPair& pair = pairs.emplace_back(parse_pair(text));
    for (const auto& [event, kind] : {std::pair{pair.begin, Kind::begin}, {pair.end, Kind::end}}) {
      const std::tuple role{kind, pair.name, pair.key};
      if (roles.emplace(event, role).first->second != role) {
        throw UsageError(fmt::format(
            "--pair: '{}' is named twice, but an event can begin or end only one span", event));
      }
    }
  }
  return pairs;
}

class EventPairer::State {
 public:
  explicit State(std::vector<EventPair> pairs) : pairs_(std::move(pairs)) {}

  const Record* convert(const Record& record) {
    if (record.type->kind == Kind::lost && !is_from_kernel(record)) {
      nesting_.note_loss(record);
      edge_ = record;
      durations_.observe(edge_);
    }
    if (record.type->kind != Kind::event) return &record;
    const Role& role = role_of(*record.type);
    if (role.type == nullptr) return &record;
    edge_ = record;
    edge_.type = role.type;
    if (role.type->pairing == Pairing::id) {
      const Values values = role.key_is_context ? context_of(record) : fields_of(record);
      edge_.span = id_of(*std::next(values.begin(), role.key_index));
    } else {
      edge_.span = role.type->kind == Kind::begin ? nesting_.begin(edge_) : nesting_.end(edge_);
    }
    durations_.observe(edge_);
    return &edge_;
  }

 private:
  struct Role {
    bool is_known = false;
    const EventType* type = nullptr;  // null for an event that stays one
    bool key_is_context = false;
    std::ptrdiff_t key_index = 0;
  };

  static bool find_key(const EventType& type, const std::string& key, Role& role) {
    for (const std::vector<Field>* const fields : {&type.fields, &type.context}) {
      const auto found = std::ranges::find(*fields, key, &Field::key);
      if (found == fields->end()) continue;
      role.key_is_context = fields == &type.context;
      role.key_index = found - fields->begin();
      return found->shape != Shape::structure && found->shape != Shape::real;
    }
    return false;
  }

  const Role& role_of(const EventType& type) {
    if (type.index >= roles_.size()) roles_.resize(std::size_t{type.index} + 1);
    Role& role = roles_[type.index];
    if (std::exchange(role.is_known, true)) return role;
    const auto pair = std::ranges::find_if(pairs_, [&](const EventPair& each) {
      return each.begin == type.name || each.end == type.name;
    });
    if (pair == pairs_.end() || (!pair->key.empty() && !find_key(type, pair->key, role))) {
      return role;
    }
    EventType edge = type;
    edge.name = pair->name;
    edge.kind = pair->begin == type.name ? Kind::begin : Kind::end;
    edge.pairing = pair->key.empty() ? Pairing::thread : Pairing::id;
    role.type = &intern(std::move(edge));
    return role;
  }

  std::vector<EventPair> pairs_;
  std::vector<Role> roles_;  // by EventType::index
  Nesting nesting_;
  SpanPairer durations_;
  Record edge_;
};

EventPairer::EventPairer(std::vector<EventPair> pairs)
    : state_(std::make_unique<State>(std::move(pairs))) {}
EventPairer::EventPairer(EventPairer&& other) noexcept = default;
EventPairer& EventPairer::operator=(EventPairer&& other) noexcept = default;
EventPairer::~EventPairer() = default;

const Record& EventPairer::convert(const Record& record) { return *state_->convert(record); }

std::unique_ptr<Source> pair_events(std::unique_ptr<Source> source, std::vector<EventPair> pairs) {
  if (pairs.empty()) return source;
  return std::make_unique<EventPairSource>(std::move(source), std::move(pairs));
}

PairReview::PairReview(const std::vector<EventPair>& pairs) {
  for (const EventPair& pair : pairs) pairs_.push_back({pair});
}

void PairReview::note_span(const Record& end) {
  for (Outcome& outcome : pairs_) {
    if (outcome.pair.name != end.type->name) continue;
    outcome.has_span = true;
    outcome.lacks_thread |= outcome.pair.key.empty() && end.origin->tid == 0;
  }
}

std::vector<std::string> PairReview::warnings() const {
  std::vector<std::string> sentences;
  for (const auto& [pair, has_span, lacks_thread] : pairs_) {
    if (!has_span) {
      sentences.push_back(fmt::format(
          "--pair: no '{}' was followed by a '{}' {}", pair.begin, pair.end,
          pair.key.empty() ? "on its thread" : fmt::format("with the same '{}'", pair.key)));
    } else if (lacks_thread) {
      sentences.push_back(fmt::format(
          "--pair: the source has no thread ids, so '{}' is paired as if one thread wrote it all. "
          "If several did, add a field that both events share: {},{},KEY",
          pair.name, pair.begin, pair.end));
    }
  }
  return sentences;
}

}  // namespace lookback::model
