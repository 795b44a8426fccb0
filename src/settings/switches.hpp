// Keeps each event type's switch, the one word that its call sites read, in line with the rules.
//
// The process computes the switch of a new type, and the command recomputes all switches when it
// changes the rules. So a change takes effect even in a stopped process, and also applies to sites
// that are loaded later. The two share no lock, since either may be stopped at any point. Instead,
// the command writes new rules into the half of the rules area that is not current, and then makes
// that half current. Whoever computes a switch checks `settings_version` before and after, and
// starts again if it has changed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ring/catalog.hpp"
#include "ring/sanitizer.hpp"
#include "ring/type_entry.hpp"
#include "settings/plan.hpp"
#include "settings/rules.hpp"

namespace lookback::settings {

// A switch word, laid out as <lookback/detail/contract.h> says. If the cursor bits are 0, the other
// bits are a plan's offset divided by 8.
struct Switch {
  static constexpr std::uint32_t kLargestInlineLimit = 0xFFF;

  static constexpr Switch off() noexcept { return {LOOKBACK_DETAIL_OFF}; }
  // The site is on, but the catalog has no room for its plan, so each record is counted as lost.
  static constexpr Switch unplanned() noexcept { return {2}; }
  static constexpr Switch plain(ring::TypeId type, unsigned channel,
                                std::uint32_t max_field) noexcept {
    return {static_cast<std::uint32_t>(type) | (channel + 1) << 16 |
            std::min(max_field, kLargestInlineLimit) << 20};
  }
  static constexpr Switch planned(ring::EntryOffset plan) noexcept {
    const std::uint32_t number = static_cast<std::uint32_t>(plan) / 8;
    return {(number & 0xFFFF) | (number >> 16) << 20};
  }

  [[nodiscard]] constexpr bool is_on() const noexcept { return bits > LOOKBACK_DETAIL_OFF; }
  [[nodiscard]] constexpr bool is_plain() const noexcept { return (bits & 0xF'0000) != 0; }
  [[nodiscard]] constexpr unsigned cursor() const noexcept { return bits >> 16 & 15; }
  [[nodiscard]] constexpr unsigned channel() const noexcept { return cursor() - 1; }
  [[nodiscard]] constexpr ring::TypeId type() const noexcept {
    return static_cast<ring::TypeId>(bits & 0xFFFF);
  }
  [[nodiscard]] constexpr std::uint32_t inline_limit() const noexcept { return bits >> 20; }
  [[nodiscard]] constexpr ring::EntryOffset plan() const noexcept {
    return ring::EntryOffset{((bits & 0xFFFF) | (bits >> 20) << 16) * 8};
  }

  std::uint32_t bits;
};

inline std::byte* rules_half(ring::Header& header, std::uint32_t version) noexcept {
  return reinterpret_cast<std::byte*>(&header) + ring::kRulesOffset +
         version % 2 * ring::kRulesSize;
}

// The command may change the rules while they are being read, so check settings_version afterwards.
inline ring::Bytes current_rules(ring::Header& header) noexcept {
  const std::uint32_t version = header.rules_version.load();
  return {rules_half(header, version),
          std::min<std::size_t>(header.rules_size[version % 2].load(), ring::kRulesSize)};
}

// Replaces the rules. Only one caller may do so at a time, and it must call refresh_switches()
// afterwards. Returns false if there is no memory.
[[nodiscard]] inline bool set_rules(ring::Header& header, ring::Bytes rules,
                                    ring::Bytes more = {}) noexcept {
  const std::uint32_t version = header.rules_version.load() + 1;
  std::byte* const half = rules_half(header, version);
  const std::size_t size = rules.size() + more.size();
  if (size > ring::kRulesSize || (size != 0 && !ring::back(half, size))) return false;
  // This makes anyone who is still reading that half start again, even if the previous caller died
  // before it refreshed the switches.
  header.settings_version.fetch_add(1);
  std::copy(more.begin(), more.end(), std::copy(rules.begin(), rules.end(), half));
  LOOKBACK_TEST_POINT("rules.written");
  header.rules_size[version % 2].store(static_cast<std::uint32_t>(size));
  header.rules_version.store(version);
  LOOKBACK_TEST_POINT("rules.current");
  return true;
}

inline Decision decide(const ring::Catalog& catalog, const ring::TypeView& type) noexcept {
  ring::Header& header = catalog.header();
  const filter::SiteName site{type.name, type.file, type.line, type.level};
  Decision decision = decide(current_rules(header), site);
  if (decision.channel >= std::min(header.identity.channel_count, ring::kMaxChannels)) {
    decision.channel = 0;
  }
  for (const auto& offset : header.app_contexts) {
    if (const ring::Entry* entry = catalog.at(offset.load())) {
      each_rule(catalog.body_of(*entry), [&](const Rule& rule) { decision.apply(rule, site); });
    }
  }
  // Whether a span is recorded was decided at its begin.
  if (type.kind == LOOKBACK_DETAIL_SPAN_END) {
    decision.on = true;
    decision.program = {};
  }
  return decision;
}

// Whether the library must see each record of a type, in order to follow spans and keep errors.
// Lookback's own types, such as the calls of instrumented functions, have a file in angle brackets.
inline bool is_followed(const ring::Profile& profile, const ring::TypeView& type) noexcept {
  if (!profile.follows_spans() || type.file.starts_with('<')) return false;
  return ring::lead_size(type.kind) != 0 ||
         (type.level >= Level::error && profile.is_on(ring::Part::outliers));
}

inline Switch switch_for(const ring::Catalog& catalog, const ring::Entry& entry) noexcept {
  const auto type = ring::parse_type(catalog.body_of(entry));
  if (!type || type->kind == LOOKBACK_DETAIL_CONTEXT) return Switch::off();
  const Decision decision = decide(catalog, *type);
  const ring::Channel& channel = catalog.header().channels[decision.channel];
  if (!decision.on || channel.wanted.load() == 0) return Switch::off();
  if (decision.contexts == 0 && decision.program.empty() &&
      !is_followed(catalog.header().profile, *type)) {
    return Switch::plain(entry.type, decision.channel, channel.max_field.load());
  }
  const ring::Entry* plan = intern_plan(catalog, decision, *type, entry.body());
  return plan != nullptr ? Switch::planned(catalog.offset_of(*plan)) : Switch::unplanned();
}

// Sets a type's switch. If several callers race, the last to store has seen the latest settings: a
// caller that is overtaken while it decides either fails the exchange or sees the new version, and
// tries again.
inline void refresh_switch(const ring::Catalog& catalog, const ring::Entry& entry) noexcept {
  const ring::Word32& version = catalog.header().settings_version;
  if (static_cast<std::uint32_t>(entry.type) >= ring::kMaxTypes) return;
  ring::Word32& word = catalog.switch_of(entry.type);
  for (;;) {
    const std::uint32_t version_before = version.load();
    std::uint32_t old = word.load();
    const Switch decided = switch_for(catalog, entry);
    LOOKBACK_TEST_POINT("switch.decided");
    if (version.load() == version_before && word.compare_exchange_strong(old, decided.bits) &&
        version.load() == version_before) {
      return;
    }
  }
}

// Call this after any change to the rules, the contexts, a channel's size or its field limit.
inline void refresh_switches(const ring::Catalog& catalog) noexcept {
  catalog.header().settings_version.fetch_add(1);
  for (std::uint32_t id = 0; id < catalog.type_count(); ++id) {
    if (const ring::Entry* entry = catalog.entry_of(static_cast<ring::TypeId>(id))) {
      refresh_switch(catalog, *entry);
    }
  }
}

}  // namespace lookback::settings
