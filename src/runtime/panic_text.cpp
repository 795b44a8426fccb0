#include "runtime/panic_text.hpp"

#include <bit>

#include <lookback/detail/code.hpp>

#include "filter/text.hpp"
#include "ring/type_entry.hpp"

namespace lookback::runtime {
namespace {

std::optional<ring::TypeView> type_in(const ring::Catalog& catalog, ring::TypeId type) noexcept {
  const ring::Entry* const entry = catalog.entry_of(type);
  return entry != nullptr ? ring::parse_type(catalog.body_of(*entry)) : std::nullopt;
}

std::string_view text_of(ring::Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Six decimals, with an exponent where those would say too little or too much.
void add_real(PanicLine& line, double value) noexcept {
  if (value < 0) line.add('-');
  value = __builtin_fabs(value);
  if (__builtin_isfinite(value) == 0)
    return void(line.add(__builtin_isnan(value) != 0 ? "nan" : "inf"));
  int exponent = 0;
  if (value >= 1e12 || (value > 0 && value < 1e-4)) {
    for (; value >= 10; ++exponent) value /= 10;
    for (; value < 1; --exponent) value *= 10;
  }
  const std::uint64_t millionths = (static_cast<std::uint64_t>(value * 2e6) + 1) / 2;
  line.add_number(millionths / 1'000'000);
  std::uint64_t fraction = millionths % 1'000'000;
  std::size_t width = 6;
  for (; fraction != 0 && fraction % 10 == 0; fraction /= 10) --width;
  if (fraction != 0) line.add('.').add_number(fraction, 10, width);
  if (exponent != 0)
    line.add(exponent < 0 ? "e-" : "e")
        .add_number(static_cast<std::uint64_t>(__builtin_abs(exponent)));
}

void add_scalar(PanicLine& line, unsigned code, std::uint64_t bits) noexcept {
  if (code == LOOKBACK_TYPE_BOOL) {
    line.add(bits != 0 ? "true" : "false");
  } else if (code == LOOKBACK_TYPE_F32) {
    add_real(line, std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  } else if (code == LOOKBACK_TYPE_F64) {
    add_real(line, std::bit_cast<double>(bits));
  } else if (code == LOOKBACK_TYPE_POINTER) {
    line.add("0x").add_number(bits, 16);
  } else {
    const bool negative = ring::is_signed(code) && static_cast<std::int64_t>(bits) < 0;
    line.add(negative ? "-" : "").add_number(negative ? 0 - bits : bits);
    if (code == LOOKBACK_TYPE_DURATION) line.add("ns");
  }
}

void add_fields(PanicLine& line, ring::List fields, ring::Untrusted& values) noexcept;

void add_value(PanicLine& line, const ring::FieldView& field, ring::Untrusted& values,
               std::string_view quote) noexcept {
  if (field.is_structure()) {
    add_fields(line.add('{'), field.children, values);
    return void(line.add(" }"));
  }
  const ring::Leaf leaf = ring::take_leaf(values, field.code);
  if (ring::scalar_size(field.code) != 0) {
    const std::string_view label = field.label_of(leaf.bits);
    return label.empty() ? add_scalar(line, field.code, leaf.bits) : void(line.add_escaped(label));
  }
  if ((leaf.bits & ring::kLengthNull) != 0) {
    line.add("null");
  } else if (field.code == LOOKBACK_TYPE_TEXT) {
    line.add(quote).add_escaped(text_of(leaf.bytes)).add(quote);
  } else if (field.code == LOOKBACK_TYPE_BYTES) {
    for (const std::byte byte : leaf.bytes)
      line.add_number(static_cast<std::uint64_t>(byte), 16, 2);
  } else {
    line.add('[');
    for (ring::Untrusted elements(leaf.bytes); !elements.empty() && !line.is_full();) {
      add_scalar(line, field.element, ring::take_leaf(elements, field.element).bits);
      if (!elements.empty()) line.add(", ");
    }
    line.add(']');
  }
  if ((leaf.bits & ring::kLengthCut) != 0) line.add("...");
}

void add_fields(PanicLine& line, ring::List fields, ring::Untrusted& values) noexcept {
  for (ring::FieldView field; fields.take(field);) {
    if (!field.is_written()) continue;
    add_value(line.add(' ').add_escaped(field.key).add('='), field, values, "\"");
  }
}

// Fills in each plain "{}" or "%d". From the first that says more, the rest follow as fields.
void add_message(PanicLine& line, std::string_view format, bool braces, ring::List& fields,
                 ring::Untrusted& values) noexcept {
  const char opener = braces ? '{' : '%';
  for (ring::FieldView field;;) {
    line.add_escaped(filter::take_while(format, [opener](char c) { return c != opener; }));
    std::string_view after = format;
    if (!filter::take(after, opener)) return;
    if (!braces) filter::take_while(after, [](char c) { return c == 'l' || c == 'z'; });
    const bool is_plain = braces ? filter::take(after, '}')
                                 : filter::take(after, 'd') || filter::take(after, 'u') ||
                                       filter::take(after, 's') || filter::take(after, 'p');
    if (!is_plain || !fields.take(field)) return void(line.add_escaped(format));
    add_value(line, field, values, "");
    format = after;
  }
}

}  // namespace

std::optional<std::size_t> measure_values(const ring::Catalog& catalog, ring::TypeId type,
                                          ring::Bytes bytes) noexcept {
  const auto described = type_in(catalog, type);
  if (!described) return std::nullopt;
  ring::Untrusted values(bytes);
  values.take_bytes(ring::lead_size(described->kind));
  skip_values(described->fields, values);
  return values.sound() ? std::optional(bytes.size() - values.rest().size()) : std::nullopt;
}

void describe_record(const ring::Catalog& catalog, const ring::Decoded& record,
                     PanicLine& line) noexcept {
  ring::Untrusted values(record.values.bytes);
  auto type = type_in(catalog, record.values.type);
  if (!type) {
    if (record.values.type != type_of(ring::Tag::mark)) return void(line.add("lookback.lost"));
    return void(line.add("lookback.mark ")
                    .add_escaped(text_of(ring::take_leaf(values, LOOKBACK_TYPE_TEXT).bytes)));
  }
  const unsigned kind = type->kind;
  line.add_escaped(type->name);
  if (filter::starts_with(type->file, lookback::detail::code::kBlocksFolder)) {
    // As addr2line takes it.
    type->file.remove_prefix(lookback::detail::code::kBlocksFolder.size());
    const std::uint64_t address =
        record.values.bytes.size() == sizeof(std::uint32_t)
            ? values.take<std::uint32_t>() & ~lookback::detail::code::kAfterPause
            : values.take<std::uint64_t>();
    return void(line.add(' ').add_escaped(type->file).add("+0x").add_number(address, 16));
  }
  if (kind == LOOKBACK_KIND_BEGIN || kind == LOOKBACK_DETAIL_SPAN_BEGIN) line.add(" begin");
  if (kind == LOOKBACK_KIND_END || kind == LOOKBACK_DETAIL_SPAN_END) line.add(" end");
  if (ring::lead_size(kind) == 8) {
    line.add(" id=").add_number(values.take<std::uint64_t>());
  } else {
    values.take_bytes(ring::lead_size(kind));
  }
  if (ring::FieldView format; kind == LOOKBACK_DETAIL_PRINTF_DYNAMIC && type->fields.take(format)) {
    type->format = text_of(ring::take_leaf(values, format.code).bytes);
  }
  if (!type->format.empty())
    add_message(line.add(' '), type->format, kind == LOOKBACK_KIND_LOG, type->fields, values);
  add_fields(line, type->fields, values);
  for (const ring::Values& context : std::span(record.contexts, record.context_count)) {
    ring::Untrusted bytes(context.bytes);
    const auto described = type_in(catalog, context.type);
    if (described && described->name != ring::kModulesContext)
      add_fields(line, described->fields, bytes);
  }
}

}  // namespace lookback::runtime
