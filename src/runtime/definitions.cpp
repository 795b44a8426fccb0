#include "runtime/definitions.hpp"

#include <lookback/detail/copy_run.hpp>

#include "runtime/printf_format.hpp"
#include "runtime/thread.hpp"
#include "runtime/write.hpp"

namespace lookback::runtime {
namespace {

// Memory that is never given back.
struct Chunk {
  static constexpr std::size_t kSize = 64 * ring::kKiB;
  std::atomic<std::size_t> used;
  alignas(8) std::byte bytes[kSize - 8];
};

std::atomic<Chunk*> current_chunk;

std::byte* allocate_forever(std::size_t size) noexcept {
  size = ring::round_up(size, 8);
  if (size > Chunk::kSize / 4) return map_private(size);
  for (Chunk* chunk = current_chunk.load();;) {
    if (chunk != nullptr) {
      const std::size_t start = chunk->used.fetch_add(size);
      if (start + size <= sizeof chunk->bytes) return chunk->bytes + start;
    }
    auto* const next = map_private<Chunk>();
    if (next == nullptr) return nullptr;
    if (current_chunk.compare_exchange_strong(chunk, next)) {
      chunk = next;
    } else {
      munmap(next, sizeof *next);
    }
  }
}

bool is_sound(const lookback_field& field) noexcept {
  const bool is_integer = field.type >= LOOKBACK_TYPE_U8 && field.type <= LOOKBACK_TYPE_I64;
  if (field.label_count != 0 &&
      (!is_integer || field.labels == nullptr ||
       std::any_of(field.labels, field.labels + field.label_count,
                   [](const lookback_label& label) { return label.name == nullptr; }))) {
    return false;
  }
  return field.key != nullptr && field.type != 0 && field.type <= LOOKBACK_TYPE_ARRAY &&
         (field.type != LOOKBACK_TYPE_ARRAY || ring::scalar_size(field.element) != 0);
}

bool is_sound(const lookback_definition& event) noexcept {
  if (event.name == nullptr || event.kind > LOOKBACK_KIND_SPAN ||
      event.level > LOOKBACK_LEVEL_ERROR || event.field_count > LOOKBACK_MAX_FIELDS ||
      (event.field_count != 0 && event.fields == nullptr) ||
      (event.kind == LOOKBACK_KIND_LOG && event.format == nullptr)) {
    return false;
  }
  for (std::size_t at = 0; at < event.field_count; ++at) {
    if (!is_sound(read_sized(event.fields, at))) return false;
  }
  return event.kind != LOOKBACK_KIND_COUNTER ||
         (event.field_count == 1 && ring::scalar_size(read_sized(event.fields).type) != 0);
}

static_assert(int{LOOKBACK_KIND_SPAN} == int{LOOKBACK_DETAIL_SPAN_BEGIN});

bool has_id(const Site& site) noexcept {
  return ring::lead_size(site.kind) == sizeof(std::uint64_t);
}

void complete(lookback_event& event) noexcept {
  const Site& site = event.site;
  event.end = site;
  event.end.kind = LOOKBACK_DETAIL_SPAN_END;
  event.end.count = 0;
  std::uint32_t fixed = ring::lead_size(site.kind);
  if (has_id(site)) event.sizes[event.value_count++] = sizeof(std::uint64_t);
  for (const lookback_v1_type& type : std::span(site.types, site.count)) {
    const std::uint32_t size = ring::scalar_size(type.code);
    event.sizes[event.value_count++] = static_cast<std::uint8_t>(
        unit_of(type) != 1 ? std::uint32_t{lookback_event::kArray} : size);
    fixed += size != 0 ? size : std::uint32_t{LOOKBACK_DETAIL_LENGTH_SIZE};
  }
  event.fixed = static_cast<std::uint16_t>(fixed);
}

// Copies a definition. Run first without memory, to learn how much it takes.
class Copier {
 public:
  explicit Copier(std::byte* memory) noexcept : memory_(memory) {}

  lookback_event* copy(const lookback_definition& from) noexcept {
    auto* const event = take<lookback_event>(1);
    auto* const types = take<lookback_v1_type>(from.field_count);
    const char* const text = copy_text(from.name);
    copy_text(from.format != nullptr ? from.format : "");
    for (std::size_t at = 0; at < from.field_count; ++at) {
      copy_text(from.kind == LOOKBACK_KIND_COUNTER ? "value" : read_sized(from.fields, at).key);
    }
    const char* const file = copy_text(from.file);
    for (std::size_t at = 0; at < from.field_count; ++at) {
      const lookback_v1_type type = copy_type(read_sized(from.fields, at));
      if (memory_ != nullptr) types[at] = type;
    }
    if (memory_ != nullptr) {
      event->site = {&lookback_detail_unset,
                     text,
                     file,
                     types,
                     from.line < LOOKBACK_DETAIL_NAMED_APART ? from.line : 0,
                     static_cast<std::uint8_t>(from.kind),
                     static_cast<std::uint8_t>(from.level),
                     static_cast<std::uint8_t>(from.field_count)};
      complete(*event);
    }
    return event;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  template <class T>
  T* take(std::size_t count) noexcept {
    const std::size_t start = ring::round_up(size_, alignof(T));
    size_ = start + count * sizeof(T);
    return memory_ != nullptr ? reinterpret_cast<T*>(memory_ + start) : nullptr;
  }

  const char* copy_text(const char* text) noexcept {
    if (text == nullptr) return nullptr;
    const std::size_t size = std::strlen(text) + 1;
    char* const copied = take<char>(size);
    if (copied != nullptr) std::memcpy(copied, text, size);
    return copied;
  }

  lookback_v1_type copy_type(const lookback_field& field) noexcept {
    lookback_v1_type type = plain_type(static_cast<std::uint8_t>(field.type));
    if (field.type == LOOKBACK_TYPE_ARRAY) type.element = static_cast<std::uint8_t>(field.element);
    type.flags = field.hex != 0 ? LOOKBACK_DETAIL_HEX : 0;
    type.text = copy_text(field.media_type);
    type.count = field.label_count;
    auto* const labels = take<lookback_label>(field.label_count);
    for (std::uint32_t at = 0; at < field.label_count; ++at) {
      const lookback_label label{copy_text(field.labels[at].name), field.labels[at].value};
      if (labels != nullptr) labels[at] = label;
    }
    type.labels = labels;
    return type;
  }

  std::byte* memory_;
  std::size_t size_ = 0;
};

// Fills `parts` from values or slots. False if they don't match the event's fields.
template <class Value>
bool make_parts(const Site& site, std::span<const Value> values, Part* parts) noexcept {
  constexpr bool kHasData = std::is_same_v<Value, lookback_value>;
  const std::size_t lead = has_id(site) ? 1 : 0;
  if (values.size() != lead + site.count || (!values.empty() && values.data() == nullptr))
    return false;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const lookback_v1_type type = at < lead ? plain_type(LOOKBACK_TYPE_U64) : site.types[at - lead];
    const void* const data = kHasData ? values[at].data : "";
    if (const std::uint32_t size = ring::scalar_size(type.code); size != 0) {
      if (kHasData && (data == nullptr || values[at].size != size)) return false;
      parts[at] = lookback_detail_scalar(0, size);
      if (kHasData) std::memcpy(&parts[at].as.bits, data, size);
    } else if (values[at].size % unit_of(type) != 0) {
      return false;
    } else if (type.code == LOOKBACK_TYPE_TEXT && data == nullptr) {
      parts[at] = lookback_detail_c_string(nullptr);
    } else {
      parts[at] = lookback_detail_range(data, values[at].size / unit_of(type), unit_of(type));
    }
  }
  return true;
}

// The inline path, straight from the caller's values, since making parts of them first would cost
// as much as the record. It leaves whatever is wrong or unusual to the library.
template <bool kIsSpan>
[[gnu::always_inline]] inline bool write_values_inline(const lookback_event& event,
                                                       std::span<const lookback_value> values,
                                                       std::uint32_t number) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  if (values.size() != event.value_count || (!values.empty() && values.data() == nullptr))
    return false;
  std::size_t varying = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const auto [data, size] = values[at];
    if (data == nullptr || size >= ring::kMiB) [[unlikely]]
      return false;
    if (event.sizes[at] == lookback_event::kRunOfBytes) {
      varying += size;
    } else if (size != event.sizes[at] || size == lookback_event::kArray) [[unlikely]] {
      return false;
    }
  }
  lookback_detail_record record;
  if (lookback_detail_open_on(&sites_thread(), 1, &record, &event.site, event.fixed, varying) == 0)
    return false;
  auto* out = reinterpret_cast<std::byte*>(record.out);
  if constexpr (kIsSpan) out = ring::store(out, number);
  for (std::size_t at = 0; at < values.size(); ++at) {
    const auto [data, size] = values[at];
    if (event.sizes[at] == lookback_event::kRunOfBytes)
      out = ring::store(out, static_cast<std::uint32_t>(size));
    lookback::detail::copy_run(reinterpret_cast<unsigned char*>(out),
                               static_cast<const unsigned char*>(data), size);
    out += size;
  }
  lookback_detail_close(&record);
  return true;
}

bool is_span(const lookback_event* event) noexcept {
  return event != nullptr && event->site.kind == LOOKBACK_KIND_SPAN;
}

bool is_single(const lookback_event* event) noexcept { return event != nullptr && !is_span(event); }

[[gnu::noinline]] int emit(lookback_event* event, std::span<const lookback_value> values,
                           const ring::Nanos* time, const void* caller) noexcept {
  Part parts[LOOKBACK_MAX_FIELDS + 1];
  if (!is_single(event) || !make_parts(event->site, values, parts)) return EINVAL;
  write({event->site, {parts, values.size()}, caller, time});
  return 0;
}

[[gnu::noinline]] int begin_in_library(lookback_event& event,
                                       std::span<const lookback_value> values, std::uint32_t& span,
                                       const void* caller) noexcept {
  Part parts[LOOKBACK_MAX_FIELDS + 1];
  parts[0] = lookback_detail_scalar(std::exchange(span, 0), sizeof span);
  if (!make_parts(event.site, values, parts + 1)) return EINVAL;
  if (lookback_v1_write(&event.site, parts, values.size() + 1, caller) != 0)
    span = static_cast<std::uint32_t>(parts[0].as.bits);
  return 0;
}

[[gnu::noinline]] int end_in_library(lookback_event& event, std::uint32_t span,
                                     const void* caller) noexcept {
  const Part number = lookback_detail_scalar(span, sizeof span);
  lookback_v1_write(&event.end, &number, 1, caller);
  return 0;
}

struct OpenRecord {
  Process* process;  // null once committed
  ring::Reservation reservation;
};

static_assert(sizeof(OpenRecord) <= sizeof(lookback_reservation));

}  // namespace
}  // namespace lookback::runtime

int lookback_define(const lookback_definition* given, lookback_event** event) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  const lookback::ring::KeepErrno keep;
  const lookback_definition definition = read_sized(given);
  if (event == nullptr || !is_sound(definition)) return EINVAL;
  Copier measured(nullptr);
  measured.copy(definition);
  std::byte* const memory = allocate_forever(measured.size());
  if (memory == nullptr) return ENOMEM;
  *event = Copier(memory).copy(definition);
  return 0;
}

int lookback_is_enabled(lookback_event* event) noexcept {
  return event != nullptr ? lookback_detail_is_on(&event->site) : 0;
}

int lookback_emit(lookback_event* event, const lookback_value* values, size_t count) noexcept {
  using namespace lookback::runtime;
  if (is_single(event) && write_values_inline<false>(*event, {values, count}, 0)) return 0;
  return emit(event, {values, count}, nullptr, __builtin_return_address(0));
}

int lookback_begin_span(lookback_event* event, const lookback_value* values, size_t count,
                        uint32_t* span) noexcept {
  using namespace lookback::runtime;
  if (span == nullptr) return EINVAL;
  if (!is_span(event)) [[unlikely]] {
    *span = 0;
    return EINVAL;
  }
  *span = lookback_detail_next_span_of(&sites_thread());
  if (write_values_inline<true>(*event, {values, count}, *span)) [[likely]]
    return 0;
  return begin_in_library(*event, {values, count}, *span, __builtin_return_address(0));
}

int lookback_end_span(lookback_event* event, uint32_t span) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  if (!is_span(event)) return EINVAL;
  if (span == 0) return 0;
  lookback_detail_record record;
  if (lookback_detail_open_on(&sites_thread(), 1, &record, &event->end, sizeof span, 0) == 0)
      [[unlikely]]
    return end_in_library(*event, span, __builtin_return_address(0));
  lookback_detail_store_bits(record.out, span, sizeof span);
  lookback_detail_close(&record);
  return 0;
}

int lookback_emit_at(lookback_event* event, int64_t time_ns, const lookback_value* values,
                     size_t count) noexcept {
  const lookback::ring::Nanos time(time_ns);
  if (time_ns < 0 || time_ns > INT64_MAX / 2) return EINVAL;
  return lookback::runtime::emit(event, {values, count}, &time, __builtin_return_address(0));
}

int lookback_reserve(lookback_event* event, lookback_slot* slots, size_t count,
                     lookback_reservation* reservation) noexcept {
  using namespace lookback::runtime;
  Part parts[LOOKBACK_MAX_FIELDS + 1];
  if (!is_single(event) || reservation == nullptr ||
      !make_parts(event->site, std::span<const lookback_slot>(slots, count), parts)) {
    return -1;
  }
  *reservation = {};
  InPlace in_place{{slots, count}};
  write({event->site, {parts, count}, __builtin_return_address(0), nullptr, &in_place});
  if (in_place.reservation.record == nullptr) return 0;
  const OpenRecord open{this_thread().process, in_place.reservation};
  std::memcpy(reservation, &open, sizeof open);
  return 1;
}

int lookback_commit(lookback_reservation* reservation) noexcept {
  using namespace lookback::runtime;
  if (reservation == nullptr) return EINVAL;
  const auto open = lookback::ring::load<OpenRecord>(reservation);
  if (open.process == nullptr || this_thread().reservations == 0) return EINVAL;
  *reservation = {};
  // After a fork the record is the parent's to commit.
  if (open.process == existing_process()) commit_shared(open.reservation);
  // Until here, a signal handler must not wait for this record's sub-buffer.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  --this_thread().reservations;
  return 0;
}
