#include "analysis/group_key.hpp"

#include <optional>

#include <lookback/value.hpp>

#include "model/render.hpp"

namespace lookback::analysis {
namespace {

constexpr std::size_t kLongestGroupValue = 1024;

struct BuiltInKey {
  std::string_view name;
  std::string (*read)(const Record&);
};

constexpr BuiltInKey kBuiltInKeys[] = {
    {"pid", [](const Record& record) { return std::to_string(record.origin->pid); }},
    {"tid", [](const Record& record) { return std::to_string(record.origin->tid); }},
    {"process", [](const Record& record) { return record.origin->process; }},
    {"thread", [](const Record& record) { return record.origin->thread; }},
    {"channel",
     [](const Record& record) {
       return record.origin->channel.empty() ? std::string("default") : record.origin->channel;
     }},
    {"source",
     [](const Record& record) {
       return record.source != nullptr ? record.source->name : std::string();
     }},
};

// A key may hold dots of its own.
std::optional<Value> value_at(const Values& values, std::string_view path) {
  for (const Value value : values) {
    const std::string_view key = value.key();
    if (key == path) return value;
    if (value.shape() == Shape::structure && path.starts_with(key) && path[key.size()] == '.') {
      if (const auto member = value_at(value.members(), path.substr(key.size() + 1))) return member;
    }
  }
  return std::nullopt;
}

}  // namespace

GroupKey::GroupKey(std::string_view name) {
  for (const BuiltInKey& key : kBuiltInKeys) {
    if (key.name == name) built_in_ = key.read;
  }
  in_fields_ = !name.starts_with("context.");
  in_context_ = !name.starts_with("fields.");
  path_ = in_fields_ && in_context_ ? name : name.substr(name.find('.') + 1);
}

bool GroupKey::read(const Record& record, std::string& text) const {
  if (built_in_ != nullptr) {
    text = built_in_(record);
    return true;
  }
  std::optional<Value> value = in_fields_ ? value_at(fields_of(record), path_) : std::nullopt;
  if (!value && in_context_) value = value_at(context_of(record), path_);
  if (!value) return false;
  text.clear();
  model::append_value(text, *value);
  if (text.size() > kLongestGroupValue) text.replace(kLongestGroupValue, text.size(), "...");
  return true;
}

}  // namespace lookback::analysis
