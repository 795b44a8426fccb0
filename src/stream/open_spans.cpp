#include "stream/open_spans.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/durations.hpp"
#include "base/units.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"

namespace lookback::stream {
namespace {

constexpr std::size_t kIdleThreadsKept = 4096;
constexpr std::size_t kLargestReusedPayload = 1024;

bool is_ended_by(const OpenSpan& span, const Record& end) {
  return span.number == end.span &&
         model::name_number_of(*span.type) == model::name_number_of(*end.type);
}

// Programs reuse ids, so a loss may hide an end and the next begin. A thread repeats a number only
// when its count wraps, or restarts in a new thread that has the same tid.
bool may_be_another(const OpenSpan& span, const Record& end) {
  return end.type->pairing == Pairing::id ||
         (span.seq && end.seq && (*end.seq <= *span.seq || (*end.seq - *span.seq) >> 32 != 0));
}

}  // namespace

Record OpenSpan::begin() const {
  const ByteView bytes = base::bytes_of(payload);
  return {type,
          origin.get(),
          from,
          seq,
          number,
          bytes.first(context_size),
          bytes.subspan(context_size),
          truncated,
          std::nullopt,
          stack,
          source};
}

OpenSpans::Key OpenSpans::key_of(std::uint64_t thread, const EventType& type,
                                 std::uint64_t number) {
  return {type.pairing == Pairing::id ? model::process_of(thread) : thread, number,
          model::name_number_of(type), type.pairing};
}

[[gnu::always_inline]] inline OpenSpans::Thread& OpenSpans::thread_for(std::uint64_t key) {
  const Recent& recent = recent_[key % recent_.size()];
  return recent.thread != nullptr && recent.key == key ? *recent.thread : find_thread(key);
}

[[gnu::noinline]] OpenSpans::Thread& OpenSpans::find_thread(std::uint64_t key) {
  if (threads_.size() >= sweep_at_) {
    recent_ = {};
    std::erase_if(threads_, [](const auto& entry) { return entry.second.depth == 0; });
    sweep_at_ = 2 * threads_.size() + kIdleThreadsKept;
  }
  return *(recent_[key % recent_.size()] = {key, &threads_[key]}).thread;
}

const OpenSpan& OpenSpans::begin(const Record& record) {
  if (count_ >= max_spans_ || payload_bytes_ > kMaxPayloadBytes) [[unlikely]] {
    make_room();
  }
  const std::uint64_t key = model::thread_key(record);
  Thread& thread = thread_for(key);
  const bool is_scope = record.type->pairing == Pairing::thread;
  if (is_scope && thread.depth == thread.slots.size()) thread.slots.emplace_back();
  OpenSpan& span =
      is_scope ? thread.slots[thread.depth++] : loose_slot(key_of(key, *record.type, record.span));
  ++count_;
  span.type = record.type;
  span.number = record.span;
  span.from = record.time;
  span.ordinal = begins_++;
  span.seq = record.seq;
  span.thread_exit = Time::max();
  span.vouched_until = Time::min();
  if (!outliers_.empty()) [[unlikely]] {
    vouch_for(span, record);
  }
  if (keep_ == Keep::times) return span;

  if (!thread.origin || !model::same_origin(*thread.origin, *record.origin)) [[unlikely]] {
    thread.origin = std::make_shared<const Origin>(*record.origin);
  }
  if (span.origin != thread.origin) span.origin = thread.origin;
  span.stack = record.stack;
  span.source = record.source;
  span.truncated = record.truncated;
  span.context_size = static_cast<std::uint32_t>(record.context.size());
  const std::size_t size = record.context.size() + record.fields.size();
  if (span.payload.size() != size) {
    const bool was_large = span.payload.capacity() > kLargestReusedPayload;
    span.payload.resize(size);
    if (was_large) span.payload.shrink_to_fit();
  }
  auto* const bytes = reinterpret_cast<std::byte*>(span.payload.data());
  base::copy_bytes(base::copy_bytes(bytes, record.context), record.fields);
  payload_bytes_ += size;
  return span;
}

const OpenSpan* OpenSpans::end(const Record& record) {
  const std::uint64_t key = model::thread_key(record);
  Thread& thread = thread_for(key);
  const bool is_innermost = record.type->pairing == Pairing::thread && thread.depth != 0 &&
                            is_ended_by(thread.slots[thread.depth - 1], record);
  const OpenSpan* const span =
      is_innermost ? &thread.slots[--thread.depth] : find_out_of_turn(key, thread, record);
  if (span == nullptr) return nullptr;
  if (record.time < span->from ||
      (may_be_another(*span, record) &&
       record.time > base::plus(span->vouched_until, kSameMoment) &&
       losses_.reach(model::thread_key(record), record.type->pairing) >= span->from)) {
    abandon(*span);
    return nullptr;
  }
  --count_;
  payload_bytes_ -= span->payload.size();
  return span;
}

OpenSpan* OpenSpans::find_out_of_turn(std::uint64_t key, Thread& thread, const Record& end) {
  if (Loose::node_type node = loose_.extract(key_of(key, *end.type, end.span))) {
    spare_ = std::move(node);
    return &spare_.mapped();
  }
  for (std::size_t depth = end.type->pairing == Pairing::id ? 0 : thread.depth; depth > 0;
       --depth) {
    if (!is_ended_by(thread.slots[depth - 1], end)) continue;
    if (model::is_outside_edge(end)) {
      // The two clocks differ a little, so a span that follows a system call may seem to begin in
      // it.
      const auto ended = thread.slots.begin() + static_cast<std::ptrdiff_t>(depth) - 1;
      std::rotate(ended, ended + 1,
                  thread.slots.begin() + static_cast<std::ptrdiff_t>(thread.depth));
    } else {
      loosen(key, thread, depth);
    }
    return &thread.slots[--thread.depth];
  }
  return nullptr;
}

void OpenSpans::note_outlier(const Record& record) {
  constexpr std::size_t kMostAtOnce = 64;
  if (outliers_.size() == kMostAtOnce) outliers_.clear();
  if (const auto outlier = model::outlier_of(record))
    outliers_.emplace_back(model::process_key(record), *outlier);
}

[[gnu::noinline]] void OpenSpans::vouch_for(OpenSpan& span, const Record& begin) {
  std::erase_if(outliers_, [&begin](const auto& each) {
    return base::plus(each.second.from, kSameMoment) < begin.time;
  });
  for (const auto& [process, outlier] : outliers_) {
    if (process == model::process_key(begin))
      span.vouched_until = std::max(span.vouched_until, outlier.until.value_or(Time::max()));
  }
}

void OpenSpans::note_loss(const Record& lost) {
  if (!model::may_hide_edge(lost)) return;
  losses_.note(lost);
  for (auto& [key, thread] : model::threads_hit_by(lost, threads_)) loosen(key, thread, 0);
}

void OpenSpans::end_thread(std::uint64_t thread, Time time) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  for (OpenSpan& span : found->second.slots) span.thread_exit = time;
  loosen(thread, found->second, 0);
}

SpanPath OpenSpans::path_of(std::uint64_t thread) const {
  if (const Recent& recent = recent_[thread % recent_.size()];
      recent.thread != nullptr && recent.key == thread) {
    return {recent.thread->slots.data(), recent.thread->depth};
  }
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return {};
  return {found->second.slots.data(), found->second.depth};
}

const OpenSpan* OpenSpans::find_id(std::uint64_t thread, const EventType& type,
                                   std::uint64_t id) const {
  const auto found = loose_.find(key_of(thread, type, id));
  return found != loose_.end() ? &found->second : nullptr;
}

OpenSpan& OpenSpans::loose_slot(const Key& key) {
  if (const auto earlier = loose_.find(key); earlier != loose_.end()) {
    abandon(earlier->second);
    return earlier->second;
  }
  if (spare_.empty()) return loose_[key];
  spare_.key() = key;
  return loose_.insert(std::move(spare_)).position->second;
}

// Takes all but the outermost `depth` spans off the path.
void OpenSpans::loosen(std::uint64_t key, Thread& thread, std::size_t depth) {
  for (OpenSpan& span : std::span(thread.slots).subspan(depth, thread.depth - depth)) {
    OpenSpan& slot = loose_slot(key_of(key, *span.type, span.number));
    slot = std::exchange(span, {});
  }
  thread.depth = depth;
}

void OpenSpans::abandon(const OpenSpan& span) {
  --count_;
  payload_bytes_ -= span.payload.size();
  if (abandon_) abandon_(span);
}

void OpenSpans::abandon_all() { abandon_oldest(std::nullopt); }

// The older half of the spans of one name, or without a name all spans.
void OpenSpans::abandon_oldest(std::optional<std::uint32_t> name) {
  std::vector<OpenSpan*> spans;
  const auto consider = [&](OpenSpan& span) {
    if (!name || model::name_number_of(*span.type) == *name) spans.push_back(&span);
  };
  for (auto& [key, span] : loose_) consider(span);
  for (auto& [key, thread] : threads_) {
    thread.slots.resize(thread.depth);
    for (OpenSpan& span : thread.slots) consider(span);
  }
  std::ranges::sort(spans, {}, &OpenSpan::ordinal);
  if (name) {
    spans.resize((spans.size() + 1) / 2);
    forgotten_[spans.front()->type->name] += spans.size();
  }
  for (OpenSpan* span : spans) {
    abandon(*span);
    span->type = nullptr;
  }
  std::erase_if(loose_, [](const auto& entry) { return entry.second.type == nullptr; });
  for (auto& [key, thread] : threads_) {
    thread.depth -=
        std::erase_if(thread.slots, [](const OpenSpan& span) { return span.type == nullptr; });
  }
}

// So many open spans are most likely a leak of one name, whose ends are switched off or never
// written. Spans of other names stay exact, unless that would free too little.
void OpenSpans::make_room() {
  const bool is_by_count = count_ >= max_spans_;
  const std::size_t& used = is_by_count ? count_ : payload_bytes_;
  const std::size_t enough = used - used / 8;
  std::unordered_map<std::uint32_t, std::size_t> shares;  // by name
  const auto add = [&](const OpenSpan& span) {
    shares[model::name_number_of(*span.type)] += is_by_count ? 1 : span.payload.size();
  };
  for_each(add);
  std::vector<std::pair<std::uint32_t, std::size_t>> names(shares.begin(), shares.end());
  std::ranges::sort(names, std::greater(),
                    [](const auto& name) { return std::pair(name.second, name.first); });
  for (std::size_t at = 0; at < names.size() && used >= enough; ++at)
    abandon_oldest(names[at].first);
}

const Record& OpenSpans::whole(const OpenSpan& span, const Record& end) {
  if (span.type->index >= whole_types_.size())
    whole_types_.resize(std::size_t{span.type->index} + 1);
  auto& types = whole_types_[span.type->index];
  auto known = std::ranges::find(types, end.type, [](const auto& each) { return each.first; });
  if (known == types.end()) [[unlikely]] {
    EventType type = *span.type;
    type.kind = Kind::end;
    type.fields.insert(type.fields.end(), end.type->fields.begin(), end.type->fields.end());
    known = types.emplace(known, end.type, &intern(std::move(type)));
  }
  ByteView bytes = base::bytes_of(span.payload);
  if (!end.fields.empty()) {
    whole_payload_.clear();
    whole_payload_.append(bytes);
    whole_payload_.append(end.fields);
    bytes = whole_payload_.bytes();
  }
  whole_.type = known->second;
  whole_.origin = end.origin;
  whole_.time = end.time;
  end.seq ? void(whole_.seq.emplace(*end.seq)) : whole_.seq.reset();
  whole_.span = end.span;
  whole_.source = end.source;
  whole_.context = bytes.first(span.context_size);
  whole_.fields = bytes.subspan(span.context_size);
  whole_.truncated = span.truncated || end.truncated;
  whole_.duration = base::between(span.from, end.time);
  whole_.stack = span.stack;
  return whole_;
}

std::vector<std::string> OpenSpans::warnings() const {
  std::vector<std::string> sentences;
  sentences.reserve(forgotten_.size());
  for (const auto& [name, count] : forgotten_) {
    sentences.push_back(fmt::format(
        "more than {} spans, or {} of their values, were open at once, so the oldest {} named '{}' "
        "count as having no end",
        base::count_text(max_spans_), base::size_text(kMaxPayloadBytes), base::count_text(count),
        name));
  }
  return sentences;
}

}  // namespace lookback::stream
