// The catalog: the buffer's append-only store of event types, plans and modules, which lets a
// reader work without the program's binary.
//
// The program's threads and the command may all add entries at once, and any of them may be killed,
// so the catalog is lock-free, also between processes. A writer reserves space with a
// compare-and-swap, fills in the entry, and only then links it into the directory and a hash chain.
// A writer that dies part-way wastes its space and blocks nobody. The hash chains let equal entries
// be stored once, so that reloading a plugin or repeating a command doesn't grow the catalog.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "ring/buffer.hpp"
#include "ring/bytes.hpp"
#include "ring/layout.hpp"
#include "ring/system.hpp"

namespace lookback::ring {

enum class EntryKind : std::uint8_t { type = 1, plan = 2, rule = 3, module = 4 };

// This context accompanies `caller` and `stack`. Its value is an array of the catalog entries of
// the modules that their addresses are in.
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

// The mappings through which a process sees its catalog. mlockall() pays for address space, used or
// not, so only the first window is mapped at the start, right behind the header. Each later one
// starts at the catalog's start again and is twice as long. A zero-filled one is ready for
// attach().
class CatalogWindows {
 public:
  static constexpr std::uint64_t kFirstSize = 256 * kKiB;

  void attach(Mapper mapper) noexcept { mapper_ = mapper; }

  // The catalog's start in a later window that reaches `end`, or null. Threads may race here.
  [[gnu::noinline]] std::byte* reach(std::uint64_t end) noexcept {
    const auto index = static_cast<std::size_t>(std::bit_width((end - 1) / kFirstSize) - 1);
    if (starts_[index].load() == nullptr) {
      std::byte* none = nullptr;
      starts_[index].compare_exchange_strong(
          none, mapper_.map(mapper_.owner, kCatalogOffset, size_of(index)));
    }
    return starts_[index].load();
  }

  // The catalog's start in the later window that holds `address`, or null.
  [[nodiscard]] const std::byte* start_around(const void* address) const noexcept {
    for (std::size_t index = 0; index < std::size(starts_); ++index) {
      const std::byte* const start = starts_[index].load();
      const std::uintptr_t offset =
          reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
      if (start != nullptr && offset < size_of(index)) return start;
    }
    return nullptr;
  }

 private:
  static constexpr std::uint64_t size_of(std::size_t index) noexcept {
    return 2 * kFirstSize << index;
  }

  Mapper mapper_;
  std::atomic<std::byte*> starts_[std::bit_width(kCatalogSize / kFirstSize) - 1];
};

class Catalog {
 public:
  static constexpr std::uint32_t kFirstOffset = 64;

  // Without `windows`, the whole catalog is mapped behind the header.
  explicit Catalog(Header& header, CatalogWindows* windows = nullptr) noexcept
      : header_(&header), windows_(windows) {}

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
    const std::uint64_t body = bytes + sizeof(Entry);
    std::byte* start = reach(body);
    if (start != nullptr) start = reach(body + reinterpret_cast<Entry*>(start + bytes)->size);
    return start != nullptr ? reinterpret_cast<Entry*>(start + bytes) : nullptr;
  }

  // The same without a call, and null too unless it is in the part that is always mapped.
  [[nodiscard]] const Entry* near_at(EntryOffset offset) const noexcept {
    const auto bytes = static_cast<std::uint64_t>(offset);
    const std::uint64_t body = bytes + sizeof(Entry);
    if (bytes < kFirstOffset || bytes % 8 != 0 || body > CatalogWindows::kFirstSize) return nullptr;
    const auto* const entry =
        reinterpret_cast<const Entry*>(table<std::byte>(kCatalogOffset) + bytes);
    return body + entry->size <= CatalogWindows::kFirstSize ? entry : nullptr;
  }

  // The catalog's start, in a mapping of at least its first `end` bytes. Null if there is none.
  [[nodiscard]] std::byte* reach(std::uint64_t end) const noexcept {
    if (end <= CatalogWindows::kFirstSize || windows_ == nullptr) [[likely]]
      return table<std::byte>(kCatalogOffset);
    return windows_->reach(std::min(end, kCatalogSize));
  }

  [[nodiscard]] Bytes body_of(const Entry& entry) const noexcept {
    const std::size_t room =
        kCatalogSize - sizeof entry - static_cast<std::uint32_t>(offset_of(entry));
    return {entry.body(), std::min<std::size_t>(entry.size, room)};
  }

  [[nodiscard]] EntryOffset offset_of(const Entry& entry) const noexcept {
    const std::byte* start = windows_ != nullptr ? windows_->start_around(&entry) : nullptr;
    if (start == nullptr) start = table<std::byte>(kCatalogOffset);
    return static_cast<EntryOffset>(reinterpret_cast<const std::byte*>(&entry) - start);
  }

  // Finds or adds the entry whose body `pack(Packer&)` writes. Returns null if there is no room.
  // Threads that race may add the same entry twice, which does no harm.
  template <class Pack>
  Entry* intern(EntryKind kind, Pack&& pack) const noexcept {
    Packer measured;
    pack(measured);
    auto& bucket =
        table<std::atomic<EntryOffset>>(kBucketsOffset)[(measured.hash() >> 32) % kBuckets];
    EntryOffset first = bucket.load();
    // A stray store could turn the chain into a loop, so the number of steps is bounded.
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
      std::byte* const catalog = end <= kCatalogSize ? reach(end) : nullptr;
      if (catalog == nullptr) return nullptr;
      if (const std::uint32_t backed = header_->catalog_backed.load(); end > backed) {
        const auto more = static_cast<std::uint32_t>(round_up(end, 8 * kKiB));
        if (!back(catalog + backed, more - backed)) return nullptr;
        raise_to(header_->catalog_backed, more);
      }
      if (header_->catalog_used.compare_exchange_weak(used, static_cast<std::uint32_t>(end))) {
        return reinterpret_cast<Entry*>(catalog + start);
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
  CatalogWindows* windows_;
};

}  // namespace lookback::ring
