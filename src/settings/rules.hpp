// The rules that decide whether each call site is on, and with which channel, contexts and filter.
//
// A setting must also apply to sites that are loaded later, so the buffer stores the requests and
// not only their results. decide() replays them for one site. It applies the routes first, because
// other rules may be limited to one channel, and then the rest in order, so that a later rule
// overrides an earlier one. The rules are stored oldest first, each as:
//
//   u8 Action | u8 channel | u32 contexts | globs | filter bytecode      (both with a u32 size)
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "filter/site_globs.hpp"
#include "ring/bytes.hpp"
#include "settings/contexts.hpp"

namespace lookback::settings {

enum class Action : std::uint8_t {
  toggle,   // sites go on or off as the globs say; those that go on get this filter, or none
  filter,   // the sites that the globs select get this filter
  route,    // ... write to `channel`
  context,  // ... get these contexts too
  no_context,
  disable,  // ... are switched off
};

inline constexpr std::uint8_t kAnyChannel = 0xFF;

struct Rule {
  Action action = Action::toggle;
  std::string_view globs = "*";
  std::uint8_t channel = kAnyChannel;  // a route's target; other rules apply only to sites there
  ContextSet contexts = 0;
  ring::Bytes program{};
};

inline void pack_rule(ring::Packer& out, const Rule& rule) noexcept {
  out.put(rule.action);
  out.put(rule.channel);
  out.put(rule.contexts);
  out.put_text(rule.globs);
  out.put(static_cast<std::uint32_t>(rule.program.size()));
  out.put_bytes(rule.program);
}

template <class Visit>
void each_rule(ring::Bytes rules, Visit&& visit) {
  for (ring::Untrusted bytes(rules); !bytes.empty();) {
    Rule rule;
    rule.action = bytes.take<Action>();
    rule.channel = bytes.take<std::uint8_t>();
    rule.contexts = bytes.take<ContextSet>();
    rule.globs = bytes.take_text();
    rule.program = ring::bytes_of(bytes.take_text());
    if (bytes.sound()) visit(rule);
  }
}

// Packs the rules for a list such as "cpu, errno, stack=db.*, -caller". Returns the first item that
// names no context.
inline std::optional<std::string_view> pack_context_list(
    ring::Packer& out, std::string_view list, std::uint8_t channel = kAnyChannel) noexcept {
  while (!list.empty()) {
    const std::string_view whole =
        filter::trim(filter::take_while(list, [](char c) { return c != ','; }));
    filter::take(list, ',');
    if (whole.empty()) continue;
    std::string_view item = whole;
    const Action action = filter::take(item, '-') ? Action::no_context : Action::context;
    const auto context = parse_context(filter::take_while(item, [](char c) { return c != '='; }));
    if (!context) return whole;
    pack_rule(out, {action, filter::take(item, '=') ? item : "*", channel, set_of(*context)});
  }
  return std::nullopt;
}

struct Decision {
  bool on = false;
  std::uint8_t channel = 0;
  ContextSet contexts = 0;
  ring::Bytes program{};

  // Call it after the routes have been applied.
  void apply(const Rule& rule, const filter::SiteName& site) noexcept {
    if (rule.action == Action::route || (rule.channel != kAnyChannel && rule.channel != channel)) {
      return;
    }
    if (rule.action == Action::toggle) {
      const filter::Verdict verdict = filter::match_list(rule.globs, site);
      if (verdict != filter::Verdict::unmatched) on = verdict == filter::Verdict::on;
      if (verdict == filter::Verdict::on) program = rule.program;
    } else if (filter::selects(rule.globs, site)) {
      if (rule.action == Action::filter) program = rule.program;
      if (rule.action == Action::context) contexts |= rule.contexts;
      if (rule.action == Action::no_context) contexts &= ~rule.contexts;
      if (rule.action == Action::disable) on = false;
    }
  }
};

inline Decision decide(ring::Bytes rules, const filter::SiteName& site) noexcept {
  Decision decision{site.level != Level::trace};
  each_rule(rules, [&](const Rule& rule) {
    if (rule.action == Action::route && filter::selects(rule.globs, site)) {
      decision.channel = rule.channel;
    }
  });
  each_rule(rules, [&](const Rule& rule) { decision.apply(rule, site); });
  return decision;
}

}  // namespace lookback::settings
