// Runs a site's filter on the values that it is about to record.
#pragma once

#include <bit>
#include <span>

#include "filter/evaluate.hpp"
#include "runtime/draft.hpp"
#include "runtime/sites.hpp"
#include "runtime/thread.hpp"
#include "settings/plan.hpp"

namespace lookback::runtime {

struct FilterInput {
  using Operand = filter::Operand;
  using Source = settings::Binding::Source;

  [[nodiscard, gnu::always_inline]] bool passes() const noexcept {
    return plan.has_filter == 0 || filter::evaluate(plan.program(), *this);
  }

  [[gnu::always_inline]] static bool is_plainly_rejected(const settings::Plan& plan,
                                                         std::span<const Part> parts) noexcept {
    const auto load = [&](std::size_t index) __attribute__((always_inline)) {
      const settings::Binding& binding = plan.bindings()[index];
      return is_plain_integer(binding, parts) ? integer(binding.code, parts[binding.part].as.bits)
                                              : Operand::missing();
    };
    return plan.has_filter != 0 && filter::is_plainly_rejected(plan.program(), load);
  }

  [[gnu::always_inline]] Operand operator()(std::size_t index) const noexcept {
    const settings::Binding binding = plan.bindings()[index];
    if (is_plain_integer(binding, parts)) [[likely]]
      return integer(binding.code, parts[binding.part].as.bits);
    // Member by member, or the usual case too would pass through the stack.
    const Operand other = load(binding, index);
    return {other.type, other.trait, other.bits, other.text};
  }

  Process& process;
  const settings::Plan& plan;
  const Site& site;
  ring::TypeId type;
  std::span<const Part> parts;
  std::span<const ring::Values> contexts;

 private:
  [[gnu::always_inline]] static bool is_plain_integer(const settings::Binding& binding,
                                                      std::span<const Part> parts) noexcept {
    return binding.source == Source::part && binding.code <= LOOKBACK_TYPE_I64 &&
           binding.labelled_field == 0 && binding.part < parts.size();
  }

  [[gnu::always_inline]] static Operand integer(unsigned code, std::uint64_t bits) noexcept {
    bits = ring::widen(code, bits);
    return ring::is_signed(code) ? Operand::of_signed(static_cast<std::int64_t>(bits))
                                 : Operand::of_unsigned(bits);
  }

  static Operand operand_of(unsigned code, const Part& part) noexcept {
    switch (code) {
      case LOOKBACK_TYPE_F32:
        return Operand::of_float(std::bit_cast<float>(static_cast<std::uint32_t>(part.as.bits)));
      case LOOKBACK_TYPE_F64:
        return Operand::of_real(std::bit_cast<double>(part.as.bits));
      case LOOKBACK_TYPE_POINTER:
        return Operand::of_pointer(part.as.bits);
      case LOOKBACK_TYPE_TEXT:
      case LOOKBACK_TYPE_BYTES:
        if (part.unit == 0 || part.as.data == nullptr) return Operand::null();
        return Operand::of_text({static_cast<const char*>(part.as.data), part.size});
      case LOOKBACK_TYPE_ARRAY:
        return Operand::missing();
      default:
        return integer(code, part.as.bits);
    }
  }

  static Operand labelled(Operand value, const ring::FieldView& field) noexcept {
    return field.children.count != 0 ? value.with_label(field.label_of(value.bits)) : value;
  }

  [[gnu::noinline]] Operand load(settings::Binding binding, std::size_t index) const noexcept {
    switch (binding.source) {
      case Source::part:
        return load_part(binding);
      case Source::context:
        return load_context(plan.program().name(index).path);
      case Source::name:
        return Operand::of_text(site.text);
      case Source::pid:
        return Operand::of_unsigned(process.pid);
      case Source::tid:
        return Operand::of_unsigned(thread_of(process).tid);
      case Source::level:
        return Operand::of_unsigned(site.level);
      default:
        return Operand::missing();
    }
  }

  [[nodiscard]] Operand load_part(settings::Binding binding) const noexcept {
    if (binding.part >= parts.size()) return Operand::missing();
    const Operand value = operand_of(binding.code, parts[binding.part]);
    const ring::Entry* const entry =
        binding.labelled_field != 0 ? process.catalog().entry_of(type) : nullptr;
    if (entry == nullptr) return value;
    ring::List list{1, ring::Untrusted(process.catalog().body_of(*entry))};
    list.bytes.take_bytes(binding.labelled_field);
    ring::FieldView field;
    return list.take(field) ? labelled(value, field) : value;
  }

  [[nodiscard]] Operand load_context(std::string_view path) const noexcept {
    for (const ring::Values& context : contexts) {
      const ring::Entry* const entry = process.catalog().entry_of(context.type);
      const auto described =
          entry != nullptr ? ring::parse_type(process.catalog().body_of(*entry)) : std::nullopt;
      if (!described) continue;
      ring::Untrusted values(context.bytes);
      const auto field = settings::find_field(
          described->fields, path,
          [&](const ring::FieldView& skipped) { ring::take_leaf(values, skipped.code); });
      if (!field) continue;
      const ring::Leaf leaf = ring::take_leaf(values, field->code);
      const Part part =
          ring::scalar_size(field->code) != 0
              ? lookback_detail_scalar(leaf.bits, 8)
              : lookback_detail_run(
                    (leaf.bits & ring::kLengthNull) != 0 ? nullptr : leaf.bytes.data(),
                    leaf.bytes.size(), 1);
      return labelled(operand_of(field->code, part), *field);
    }
    return Operand::missing();
  }
};

}  // namespace lookback::runtime
