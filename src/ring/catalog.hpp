// The buffer's append-only store of event types, plans and modules. Equal entries are kept once, so
// that reloading a plugin or repeating a command doesn't grow it. Lock-free, also between
// processes.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "ring/bytes.hpp"
#include "ring/layout.hpp"
#include "ring/system.hpp"

namespace lookback::ring {

enum class EntryKind : std::uint8_t { type = 1, plan = 2, rule = 3, module = 4 };

// The context that follows `caller` and `stack`: an array of the entries of their modules.
inline constexpr std::string_view kModulesContext = "lookback.modules";

struct Entry {
  std::uint64_t hash;  // of the body, which follows
  std::uint32_t size;  // of the body
  EntryOffset next;    // in its bucket
  TypeId type;
  EntryKind kind;
  std::atomic<std::uint8_t> reached;  // a site of this type has run
  std::uint32_t reserved;

  [[nodiscard]] const std::byte* body() const noexcept {
    return reinterpret_cast<const std::byte*>(this + 1);
  }
};

static_assert(sizeof(Entry) == 24 && offsetof(Entry, type) == 16);

class Catalog {
 public:
  static constexpr std::uint32_t kFirstOffset = 64;

  explicit Catalog(Header& header) noexcept : header_(&header) {}

  [[nodiscard]] Header& header() const noexcept { return *header_; }

  [[nodiscard]] std::uint32_t type_count() const noexcept {
    return std::min(header_->types.load(), kMaxTypes);
  }

  [[nodiscard]] Word32& switch_of(TypeId type) const noexcept {
    return table<Word32>(kSwitchesOffset)[static_cast<std::uint32_t>(type)];
  }

  // Null while the type is still being added.
  [[nodiscard]] Entry* entry_of(TypeId type) const noexcept {
    const auto id = static_cast<std::uint32_t>(type);
    return id < type_count() ? at(table<std::atomic<EntryOffset>>(kDirectoryOffset)[id].load())
                             : nullptr;
  }

  [[nodiscard]] Entry* at(EntryOffset offset) const noexcept {
    const auto bytes = static_cast<std::uint32_t>(offset);
    if (bytes < kFirstOffset || bytes % 8 != 0 || bytes > kCatalogSize - sizeof(Entry))
      return nullptr;
    return table<Entry>(kCatalogOffset + bytes);
  }

  [[nodiscard]] Bytes body_of(const Entry& entry) const noexcept {
    const auto room = static_cast<std::size_t>(table<std::byte>(kChannelsOffset) - entry.body());
    return {entry.body(), std::min<std::size_t>(entry.size, room)};
  }

  [[nodiscard]] EntryOffset offset_of(const Entry& entry) const noexcept {
    return static_cast<EntryOffset>(reinterpret_cast<const std::byte*>(&entry) -
                                    table<std::byte>(kCatalogOffset));
  }

  // The entry whose body `pack(Packer&)` writes, or null if there is no room. Threads that race
  // may add it twice, which does no harm.
  template <class Pack>
  Entry* intern(EntryKind kind, Pack&& pack) const noexcept {
    Packer measured;
    pack(measured);
    auto& bucket =
        table<std::atomic<EntryOffset>>(kBucketsOffset)[(measured.hash() >> 32) % kBuckets];
    EntryOffset first = bucket.load();
    // The bound is against a chain that a stray store has made a loop.
    std::uint32_t steps = 0;
    for (Entry* old = at(first); old != nullptr && ++steps < kMaxTypes; old = at(old->next)) {
      if (old->hash == measured.hash() && old->size == measured.size() && old->kind == kind) {
        return old;
      }
    }

    if (kind == EntryKind::type && type_count() == kMaxTypes) return nullptr;
    Entry* const entry = allocate(measured.size());
    if (entry == nullptr) return nullptr;
    LOOKBACK_TEST_POINT("catalog.allocated");
    Packer packer({reinterpret_cast<std::byte*>(entry + 1), measured.size()});
    pack(packer);
    entry->hash = packer.hash();
    entry->size = static_cast<std::uint32_t>(measured.size());
    entry->kind = kind;
    LOOKBACK_TEST_POINT("catalog.written");
    if (kind == EntryKind::type && !give_id(*entry)) return nullptr;
    do {
      entry->next = first;
    } while (!bucket.compare_exchange_weak(first, offset_of(*entry)));
    LOOKBACK_TEST_POINT("catalog.linked");
    return entry;
  }

 private:
  template <class T>
  [[nodiscard]] T* table(std::uint64_t offset) const noexcept {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(header_) + offset);
  }

  [[nodiscard]] Entry* allocate(std::size_t body_size) const noexcept {
    std::uint32_t used = header_->catalog_used.load();
    for (;;) {
      const std::uint32_t start = std::max(used, kFirstOffset);
      const std::uint64_t end = round_up(start + sizeof(Entry) + body_size, 8);
      if (end > kCatalogSize) return nullptr;
      if (const std::uint32_t backed = header_->catalog_backed.load(); end > backed) {
        const auto more = static_cast<std::uint32_t>(round_up(end, 8 * kKiB));
        if (!back(table<std::byte>(kCatalogOffset + backed), more - backed)) return nullptr;
        raise_to(header_->catalog_backed, more);
      }
      if (header_->catalog_used.compare_exchange_weak(used, static_cast<std::uint32_t>(end))) {
        return at(EntryOffset{start});
      }
    }
  }

  [[nodiscard]] bool give_id(Entry& entry) const noexcept {
    constexpr std::uint32_t kStep = 1024;
    std::uint32_t id = header_->types.load();
    do {
      if (id >= kMaxTypes) return false;
      if (id >= header_->types_backed.load()) {
        const std::uint32_t from = id / kStep * kStep;
        if (!back(table<Word32>(kSwitchesOffset) + from, kStep * sizeof(Word32)) ||
            !back(table<Word32>(kDirectoryOffset) + from, kStep * sizeof(Word32))) {
          return false;
        }
        raise_to(header_->types_backed, from + kStep);
      }
    } while (!header_->types.compare_exchange_weak(id, id + 1));
    entry.type = static_cast<TypeId>(id);
    LOOKBACK_TEST_POINT("catalog.numbered");
    table<std::atomic<EntryOffset>>(kDirectoryOffset)[id].store(offset_of(entry));
    return true;
  }

  Header* header_;
};

}  // namespace lookback::ring
