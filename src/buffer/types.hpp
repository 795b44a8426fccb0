// From a buffer's type ids to the model's event types.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include <lookback/record.hpp>

#include "ring/catalog.hpp"
#include "ring/decode.hpp"

namespace lookback::buffer {

// A private copy of a type's entry. Nothing if it is missing or fails its hash.
std::optional<std::vector<std::byte>> copy_type_entry(const ring::Catalog& catalog,
                                                      ring::TypeId id);

struct StoredType {
  const EventType* type = nullptr;          // null if it is unknown or damaged
  std::uint32_t lead_size = 0;              // of a span's number or id
  std::optional<std::size_t> fixed_size{};  // the lead included
  const EventType* blocks = nullptr;        // as it is stored, if `type` is that of branches
  bool is_context = false;
  bool is_evidence = false;
  bool needs_rewriting = false;  // its records are blocks or evidence
  bool lists_modules = false;    // it is ring::kModulesContext
};

StoredType parse_stored_type(ByteView entry);

// The fields that a site's filter sees, and its records lack.
std::vector<Field> unwritten_fields(ByteView entry);

class TypeTable {
 public:
  using Fetch = std::function<std::optional<std::vector<std::byte>>(ring::TypeId)>;

  explicit TypeTable(Fetch fetch) : fetch_(std::move(fetch)) {}

  // Lasts until the next call.
  [[gnu::always_inline]] const StoredType& operator[](ring::TypeId id) {
    const auto index = static_cast<std::size_t>(id);
    if (index < known_.size() && known_[index].type != nullptr) [[likely]]
      return known_[index];
    return learn(id);
  }

  // By id. Those that were never asked for have no type. It lasts until the next of those is.
  [[nodiscard]] std::span<const StoredType> known() const { return known_; }

  // The type of a record of `id` that carries these contexts. Null if one is no context.
  const EventType* with_contexts(ring::TypeId id, std::span<const ring::Values> contexts);

 private:
  const StoredType& learn(ring::TypeId id);

  Fetch fetch_;
  std::vector<StoredType> known_;
  std::map<std::vector<ring::TypeId>, const EventType*> combined_;
  std::vector<ring::TypeId> key_;
};

}  // namespace lookback::buffer
