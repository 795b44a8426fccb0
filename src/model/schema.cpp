#include <lookback/schema.hpp>

#include <array>
#include <deque>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include <lookback/value.hpp>

#include "model/views.hpp"

namespace lookback {
namespace {

void make_keys_unique(std::vector<Field>& fields) {
  // A suffix must not take the key of a later sibling, so all given keys are reserved first.
  std::unordered_set<std::string> taken;
  for (const Field& field : fields) taken.insert(field.key);

  std::unordered_map<std::string, unsigned> uses;
  for (Field& field : fields) {
    make_keys_unique(field.members);
    unsigned& count = uses[field.key];
    if (++count == 1) continue;
    while (!taken.insert(field.key + '_' + std::to_string(count)).second) ++count;
    field.key += '_' + std::to_string(count);
  }
}

std::size_t hash_with_text(std::size_t hash, const std::string& text) {
  return hash * 31 + std::hash<std::string>{}(text);
}

// Shapes and members count, since the variants of another tool's event give many types that differ
// in nothing else.
std::size_t hash_with_fields(std::size_t hash, const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    hash = hash_with_text(hash, field.key) * 31 + static_cast<std::size_t>(field.shape);
    hash = hash_with_fields(hash * 31 + field.size, field.members);
  }
  return hash;
}

std::size_t hash_of(const EventType& type) {
  std::size_t hash = type.line;
  for (const std::string* text : {&type.name, &type.file, &type.format}) {
    hash = hash_with_text(hash, *text);
  }
  return hash_with_fields(hash_with_fields(hash, type.context), type.fields);
}

class Registry {
 public:
  const EventType& intern(EventType type) {
    const std::size_t hash = hash_of(type);
    const std::scoped_lock lock(mutex_);
    for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
      type.index = it->second->index;  // the index takes part in the comparison
      if (type == *it->second) return *it->second;
    }
    type.index = static_cast<std::uint32_t>(types_.size());
    const auto next_name = static_cast<std::uint32_t>(names_.size());
    const std::uint32_t name = names_.try_emplace(type.name, next_name).first->second;
    const EventType& stored = types_.emplace_back(std::move(type), name);
    by_hash_.emplace(hash, &stored);
    return stored;
  }

 private:
  std::mutex mutex_;
  std::deque<model::InternedType> types_;
  std::unordered_map<std::string, std::uint32_t> names_;
  std::unordered_multimap<std::size_t, const EventType*> by_hash_;
};

template <typename Enum, std::size_t N>
std::string_view name_in(const std::array<std::string_view, N>& names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < N ? names[index] : "unknown";
}

}  // namespace

const EventType& intern(EventType type) {
  // Never destroyed: static destructors and other threads may still hold types at exit.
  static auto* const registry = new Registry;
  make_keys_unique(type.context);
  make_keys_unique(type.fields);
  return registry->intern(std::move(type));
}

std::optional<std::size_t> fixed_size(const std::vector<Field>& fields) {
  std::size_t total = 0;
  for (const Field& field : fields) {
    if (has_length_word(field.shape)) return std::nullopt;
    const std::optional<std::size_t> size =
        field.shape == Shape::structure ? fixed_size(field.members) : field.size;
    if (!size) return std::nullopt;
    total += *size;
  }
  return total;
}

std::string_view name_of(Kind kind) {
  static constexpr std::array<std::string_view, 10> kNames{
      "event", "mark", "begin", "end", "counter", "log", "lost", "sample", "sched", "branch"};
  return name_in(kNames, kind);
}

std::string_view name_of(Level level) {
  static constexpr std::array<std::string_view, 5> kNames{"trace", "debug", "info", "warn",
                                                          "error"};
  return name_in(kNames, level);
}

}  // namespace lookback
