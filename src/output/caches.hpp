// Text that many lines share is built once.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "model/keys.hpp"

namespace lookback::output {

template <typename T>
class TypeCache {
 public:
  // `make()` gives the entry for a type that is new.
  template <typename Make>
  const T& get(const EventType& type, Make make) {
    if (type.index >= entries_.size()) entries_.resize(std::size_t{type.index} + 1);
    std::unique_ptr<T>& entry = entries_[type.index];
    if (!entry) [[unlikely]] {
      entry = std::make_unique<T>(make());
    }
    return *entry;
  }

 private:
  std::vector<std::unique_ptr<T>> entries_;
};

// Of fixed size, however many threads there are.
class OriginCache {
 public:
  // `build(buffer)` appends the text for an origin that isn't here.
  template <typename Build>
  ByteView get(const Origin& origin, Build build) {
    Entry& entry = entries_[origin.tid % kEntries];
    if (!entry.origin || !model::same_origin(*entry.origin, origin)) [[unlikely]] {
      entry.origin = origin;
      entry.text.clear();
      build(entry.text);
    }
    return entry.text.bytes();
  }

  void clear() {
    for (Entry& entry : entries_) entry.origin.reset();
  }

 private:
  static constexpr std::size_t kEntries = 8192;

  struct Entry {
    std::optional<Origin> origin;
    base::ByteBuffer text;
  };
  std::vector<Entry> entries_ = std::vector<Entry>(kEntries);
};

}  // namespace lookback::output
