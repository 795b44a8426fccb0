#include "model/draft.hpp"

#include <algorithm>

namespace lookback::model {

void Draft::add_text(const char* key, std::string_view text) {
  if (text.empty()) return;
  members_.push_back({key, Shape::text, 0});
  values_.put(static_cast<std::uint32_t>(text.size()));
  values_.append(text);
}

void Draft::finish(Record& record) {
  std::vector<Variant>& variants = variants_[head_];
  auto known = std::ranges::find(variants, members_, &Variant::members);
  if (known == variants.end()) {
    EventType type = *head_;
    for (const auto& [key, shape, size, is_hex] : members_)
      type.fields.push_back({key, shape, size, is_hex});
    known = variants.insert(known, {members_, &intern(std::move(type))});
  }
  record.type = known->type;
  record.fields = values_.bytes();
  record.truncated = false;
}

}  // namespace lookback::model
