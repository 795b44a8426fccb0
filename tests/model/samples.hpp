// Records made by hand, for the tests of every source and sink.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "model/builtin.hpp"

namespace lookback::samples {

// 2026-12-25T09:30:00Z.
inline constexpr std::int64_t kMorning = 1'798'191'000'000'000'000;

// Some fields and the payload that goes with them.
struct Payload {
  std::vector<Field> fields;
  std::string bytes;

  template <typename T>
  Payload& add(Field field, T stored) {
    fields.push_back(std::move(field));
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
    return *this;
  }

  template <typename T>
  static Field field_for(const std::string& key) {
    Field field{.key = key, .size = sizeof(T)};
    if (std::is_signed_v<T>) field.shape = Shape::signed_int;
    if (std::is_floating_point_v<T>) field.shape = Shape::real;
    if (std::is_same_v<T, bool>) field.shape = Shape::boolean;
    return field;
  }

  template <typename T>
  Payload& number(const std::string& key, T value) {
    return add(field_for<T>(key), value);
  }
  template <typename T>
  Payload& enumeration(const std::string& key, T value, const std::vector<Label>& labels) {
    number(key, value).fields.back().labels = labels;
    return *this;
  }
  Payload& pointer(const std::string& key, std::uint64_t address) {
    return add({.key = key, .shape = Shape::pointer, .size = 8}, address);
  }
  Payload& duration(const std::string& key, std::int64_t nanoseconds) {
    return add({.key = key, .shape = Shape::duration, .size = 8}, nanoseconds);
  }
  Payload& counted(Field field, std::string_view value, std::uint32_t flags) {
    add(std::move(field), static_cast<std::uint32_t>(value.size()) | flags).bytes += value;
    return *this;
  }
  Payload& text(const std::string& key, std::string_view value, std::uint32_t flags = 0) {
    return counted({.key = key, .shape = Shape::text}, value, flags);
  }
  Payload& null(const std::string& key) { return text(key, "", kLengthNull); }
  Payload& blob(const std::string& key, std::string_view value, std::uint32_t flags = 0) {
    return counted({.key = key, .shape = Shape::bytes}, value, flags);
  }
  template <typename T>
  Payload& array(const std::string& key, const std::vector<T>& values, std::uint32_t flags = 0) {
    return counted({.key = key, .shape = Shape::array, .members = {field_for<T>("")}},
                   base::text_of(std::as_bytes(std::span(values))), flags);
  }
  Payload& structure(const std::string& key, const Payload& members) {
    fields.push_back({.key = key, .shape = Shape::structure, .members = members.fields});
    bytes += members.bytes;
    return *this;
  }
};

// A record that owns all its parts.
struct Sample {
  const EventType* type = nullptr;
  Origin origin{.pid = 41, .tid = 43, .process = "server", .thread = "worker"};
  std::int64_t time = kMorning;
  std::optional<std::uint64_t> seq{};
  std::uint64_t span = 0;
  std::string context{};
  std::string fields{};
  bool truncated = false;
  std::optional<Duration> duration{};

  bool operator==(const Sample&) const = default;

  [[nodiscard]] Record record() const {
    return {.type = type,
            .origin = &origin,
            .time = Time{Duration{time}},
            .seq = seq,
            .span = span,
            .context = base::bytes_of(context),
            .fields = base::bytes_of(fields),
            .truncated = truncated,
            .duration = duration};
  }

  [[nodiscard]] Sample at(std::int64_t new_time, std::optional<std::uint64_t> new_seq = {}) const {
    Sample moved = *this;
    moved.time = new_time;
    moved.seq = new_seq;
    return moved;
  }
  [[nodiscard]] Sample by(std::uint32_t pid, std::uint32_t tid) const {
    Sample moved = *this;
    moved.origin.pid = pid;
    moved.origin.tid = tid;
    return moved;
  }
};
using Samples = std::vector<Sample>;

inline void PrintTo(const Sample& sample, std::ostream* out) {
  *out << sample.type->name << " at " << sample.time << " by " << sample.origin.pid << '/'
       << sample.origin.tid << " seq " << static_cast<std::int64_t>(sample.seq.value_or(-1)) << ' '
       << ::testing::PrintToString(sample.fields);
}

inline Sample copy_of(const Record& record) {
  return {.type = record.type,
          .origin = *record.origin,
          .time = base::nanoseconds_of(record.time),
          .seq = record.seq,
          .span = record.span,
          .context = std::string(base::text_of(record.context)),
          .fields = std::string(base::text_of(record.fields)),
          .truncated = record.truncated,
          .duration = record.duration};
}

inline Sample sample_of(EventType type, const Payload& fields = {}, const Payload& context = {}) {
  type.fields = fields.fields;
  type.context = context.fields;
  return {.type = &intern(std::move(type)), .context = context.bytes, .fields = fields.bytes};
}

inline Sample event(const std::string& name, const Payload& fields = {}) {
  return sample_of({.name = name}, fields);
}

inline Sample span_edge(Kind kind, Pairing pairing, const std::string& name, std::uint64_t span,
                        const Payload& fields = {}) {
  Sample sample = sample_of({.name = name, .kind = kind, .pairing = pairing}, fields);
  sample.span = span;
  return sample;
}

inline Sample log_line(Syntax syntax, const std::string& format, const Payload& arguments = {}) {
  return sample_of({.name = "log.warn",
                    .kind = Kind::log,
                    .level = Level::warn,
                    .syntax = syntax,
                    .format = format,
                    .file = "src/db.cpp",
                    .line = 88},
                   arguments);
}

inline Sample loss(std::int64_t time, std::int64_t until, std::uint64_t count) {
  const Sample defaults;
  return copy_of(model::LossRecord(&defaults.origin, Time{Duration{time}},
                                   {count, Time{Duration{until}}, "full"})
                     .record());
}

inline Samples read_all(Source& source) {
  Samples all;
  while (const Record* record = source.next()) all.push_back(copy_of(*record));
  return all;
}

class SampleSource final : public Source {
 public:
  explicit SampleSource(Samples samples, std::vector<std::string> damage = {})
      : samples_(std::move(samples)), damage_(std::move(damage)) {}

  const Record* next() override {
    if (next_ == samples_.size()) return nullptr;
    record_ = samples_[next_++].record();
    return &record_;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return damage_; }
  std::optional<Extent> extent() override {
    if (samples_.empty()) return std::nullopt;
    return Extent{samples_.front().record().time, samples_.back().record().time};
  }

 private:
  Samples samples_;
  std::vector<std::string> damage_;
  std::size_t next_ = 0;
  Record record_;
};

}  // namespace lookback::samples
