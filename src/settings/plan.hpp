// A plan tells a call site what to do when it has contexts or a filter, which don't fit its
// one-word switch.
//
// A filter refers to fields by name, and looking names up for every record would be slow. So a plan
// binds each name once, for one event type, to the position of its value. A plan is a catalog entry
// and never changes, so a site can run it without a lock while the command changes the rules:
//
//   Plan | Binding x names | filter bytecode
#pragma once

#include <cstdint>
#include <optional>

#include "filter/bytecode.hpp"
#include "ring/catalog.hpp"
#include "ring/type_entry.hpp"
#include "settings/rules.hpp"

namespace lookback::settings {

// Where a call site finds the value of one name in a filter.
struct Binding {
  enum class Source : std::uint8_t { missing, part, context, name, pid, tid, level };

  Source source;
  std::uint8_t code;
  std::uint16_t part;
  std::uint32_t labelled_field;  // its offset in the type's entry, or 0 if labels aren't needed
};

struct Plan {
  ContextSet contexts;
  std::uint8_t channel;
  std::uint8_t names;
  std::uint8_t has_filter;
  std::uint8_t filter_reads_contexts;

  [[nodiscard]] const Binding* bindings() const noexcept {
    return reinterpret_cast<const Binding*>(this + 1);
  }
  [[nodiscard]] filter::Program program() const noexcept {
    return filter::Program::already_verified(
        reinterpret_cast<const std::byte*>(bindings() + names));
  }
};

static_assert(sizeof(Binding) == 8 && sizeof(Plan) == 8);

// Finds the field at a dotted path. `skipped(field)` is called for each value in front of it.
template <class Skipped>
std::optional<ring::FieldView> find_field(ring::List fields, std::string_view path,
                                          Skipped&& skipped, const std::byte** start = nullptr) {
  for (ring::FieldView field;;) {
    if (start != nullptr) *start = fields.bytes.rest().data();
    if (!fields.take(field)) return std::nullopt;
    if (!field.is_structure()) {
      if (field.key == path) return field;
      skipped(field);
      continue;
    }
    // If the path doesn't lead into this structure, search it for a path that no key can have. That
    // calls `skipped` for all its members.
    const std::string_view within =
        filter::path_within(path, field.key).value_or(std::string_view("\0", 1));
    if (auto found = find_field(field.children, within, skipped, start)) return found;
  }
}

inline Binding binding_of(const filter::Name& name, const ring::TypeView& type,
                          const std::byte* entry_body) noexcept {
  using Source = Binding::Source;
  constexpr Source kBuiltins[] = {Source::missing, Source::name,  Source::pid,
                                  Source::tid,     Source::level, Source::missing};
  if (name.scope == filter::Scope::builtin)
    return {kBuiltins[static_cast<int>(name.builtin)], 0, 0, 0};
  if (name.scope != filter::Scope::context) {
    std::uint16_t part = ring::lead_size(type.kind) != 0 ? 1 : 0;
    const std::byte* start = nullptr;
    if (const auto field = find_field(
            type.fields, name.path, [&](const auto&) { ++part; }, &start)) {
      const bool labelled = name.wants_label && field->children.count != 0;
      return {Source::part, field->code, part,
              labelled ? static_cast<std::uint32_t>(start - entry_body) : 0};
    }
  }
  return {name.scope == filter::Scope::field ? Source::missing : Source::context, 0, 0, 0};
}

// Finds or adds the plan that carries out `decision` for one type. Returns null if the catalog is
// full.
[[gnu::noinline]] inline ring::Entry* intern_plan(const ring::Catalog& catalog,
                                                  const Decision& decision,
                                                  const ring::TypeView& type,
                                                  const std::byte* entry_body) noexcept {
  // The bytecode is copied before it is verified, because the command may overwrite the rules
  // meanwhile.
  std::byte copy[filter::kMaxProgramSize];
  const ring::Bytes code(copy, std::min(decision.program.size(), sizeof copy));
  std::copy_n(decision.program.begin(), code.size(), copy);

  Plan plan{decision.contexts, decision.channel, 0, 0, 0};
  Binding bindings[filter::kMaxNames] = {};
  const std::optional<filter::Program> program = filter::verify(code);
  if (program) {
    plan.has_filter = 1;
    plan.names = static_cast<std::uint8_t>(std::min(program->name_count(), filter::kMaxNames));
    for (std::size_t index = 0; index < plan.names; ++index) {
      bindings[index] = binding_of(program->name(index), type, entry_body);
      if (bindings[index].source == Binding::Source::context) plan.filter_reads_contexts = 1;
    }
  }
  // A name that the end of a span lacks may be a field of its begin. Such a filter can't judge the
  // end, so the end is recorded unfiltered.
  if (type.kind == LOOKBACK_KIND_END && plan.filter_reads_contexts != 0) {
    plan = {decision.contexts, decision.channel, 0, 0, 0};
  }
  return catalog.intern(ring::EntryKind::plan, [&](ring::Packer& out) {
    out.put(plan);
    for (std::size_t index = 0; index < plan.names; ++index) out.put(bindings[index]);
    if (plan.has_filter != 0) out.put_bytes(code);
  });
}

}  // namespace lookback::settings
