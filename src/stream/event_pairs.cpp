#include "stream/event_pairs.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <lookback/value.hpp>

#include "filter/text.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "stream/open_spans.hpp"

namespace lookback::stream {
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
    if (count_ == OpenSpans::kMaxSpans + 1) {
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
    return losses_.reach(model::thread_key(record), record.type->pairing) >= begun.time
               ? next_number()
               : begun.number;
  }

  void note_loss(const Record& lost) { losses_.note(lost); }

 private:
  using Writer = std::pair<std::uint32_t, std::uint32_t>;  // pid and tid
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

  std::map<Place, std::vector<Begin>> open_;
  Losses losses_;
  std::size_t count_ = 0;
  std::uint32_t number_ = 0;
};

class EventPairSource final : public Stage {
 public:
  EventPairSource(std::unique_ptr<Source> source, std::vector<EventPair> pairs)
      : Stage(std::move(source)), pairer_(std::move(pairs)) {}

  Batch next_batch() override {
    const Batch batch = input().next_batch();
    for (Record& record : batch) pairer_.convert(record);
    return batch;
  }

  // The nesting depends on every earlier record.
  void skip_to(Time /*time*/) override {}

  // The spans have names that the input does not know.
  void narrow_to(const Interest& /*interest*/) override {}

 private:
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

  void convert(Record& record) {
    if (record.type->kind == Kind::lost && model::may_hide_edge(record)) nesting_.note_loss(record);
    if (record.type->kind != Kind::event) return;
    const Edge& edge = edge_of(*record.type);
    if (edge.type == nullptr) return;
    record.type = edge.type;
    if (edge.type->pairing == Pairing::id) {
      const Values values = edge.key_is_context ? context_of(record) : fields_of(record);
      record.span = id_of(*std::next(values.begin(), edge.key_index));
    } else {
      record.span = edge.type->kind == Kind::begin ? nesting_.begin(record) : nesting_.end(record);
    }
  }

 private:
  struct Edge {
    bool is_known = false;
    const EventType* type = nullptr;  // null for an event that stays one
    bool key_is_context = false;
    std::ptrdiff_t key_index = 0;
  };

  static bool find_key(const EventType& type, const std::string& key, Edge& edge) {
    for (const std::vector<Field>* const fields : {&type.fields, &type.context}) {
      const auto found = std::ranges::find(*fields, key, &Field::key);
      if (found == fields->end()) continue;
      edge.key_is_context = fields == &type.context;
      edge.key_index = found - fields->begin();
      return found->shape != Shape::structure && found->shape != Shape::real;
    }
    return false;
  }

  const Edge& edge_of(const EventType& type) {
    if (type.index >= edges_.size()) edges_.resize(std::size_t{type.index} + 1);
    Edge& edge = edges_[type.index];
    if (std::exchange(edge.is_known, true)) return edge;
    const auto pair = std::ranges::find_if(pairs_, [&](const EventPair& each) {
      return each.begin == type.name || each.end == type.name;
    });
    if (pair == pairs_.end() || (!pair->key.empty() && !find_key(type, pair->key, edge))) {
      return edge;
    }
    EventType made = type;
    made.name = pair->name;
    made.kind = pair->begin == type.name ? Kind::begin : Kind::end;
    made.pairing = pair->key.empty() ? Pairing::thread : Pairing::id;
    edge.type = &intern(std::move(made));
    return edge;
  }

  std::vector<EventPair> pairs_;
  std::vector<Edge> edges_;  // by EventType::index
  Nesting nesting_;
};

EventPairer::EventPairer(std::vector<EventPair> pairs)
    : state_(std::make_unique<State>(std::move(pairs))) {}
EventPairer::EventPairer(EventPairer&& other) noexcept = default;
EventPairer& EventPairer::operator=(EventPairer&& other) noexcept = default;
EventPairer::~EventPairer() = default;

void EventPairer::convert(Record& record) { state_->convert(record); }

std::unique_ptr<BatchSource> pair_events(std::unique_ptr<Source> source,
                                         std::vector<EventPair> pairs) {
  if (pairs.empty()) return in_batches(std::move(source));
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

}  // namespace lookback::stream
