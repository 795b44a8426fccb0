#include "model/render.hpp"

#include <array>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/units.hpp"

namespace lookback {
namespace model {
namespace {

template <typename Format, typename T>
void append_formatted(std::string& out, const Format& format, T number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), fmt::format_to(digits.data(), format, number));
}

void append_integer(std::string& out, const Value& value) {
  if (const auto label = value.label()) {
    out += *label;
  } else if (value.field().hex) {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * value.field().size);
    append_formatted(out, FMT_COMPILE("0x{:x}"), value.as_unsigned() & mask);
  } else if (value.shape() == Shape::signed_int) {
    append_formatted(out, FMT_COMPILE("{}"), value.as_signed());
  } else {
    append_formatted(out, FMT_COMPILE("{}"), value.as_unsigned());
  }
}

void append_real(std::string& out, const Value& value) {
  if (value.field().size == sizeof(float)) {
    append_formatted(out, FMT_COMPILE("{}"), static_cast<float>(value.as_real()));
  } else {
    append_formatted(out, FMT_COMPILE("{}"), value.as_real());
  }
}

void append_array(std::string& out, const Value& array) {
  out += '[';
  for (std::size_t i = 0; i < array.element_count(); ++i) {
    if (i != 0) out += ", ";
    append_value(out, array.element(i));
  }
  out += ']';
}

void append_structure(std::string& out, const Value& structure) {
  const bool is_list = structure.field().is_list;
  out += is_list ? '[' : '{';
  std::string_view separator;
  for (const Value member : structure.members()) {
    out.append(separator);
    if (!is_list) out.append(member.key()).append("=");
    append_value(out, member);
    separator = ", ";
  }
  out += is_list ? ']' : '}';
}

}  // namespace

void append_hex(std::string& out, ByteView bytes) {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  for (const std::byte byte : bytes) {
    out += kDigits[std::to_integer<std::size_t>(byte) >> 4];
    out += kDigits[std::to_integer<std::size_t>(byte) & 15];
  }
}

void append_value(std::string& out, const Value& value) {
  switch (value.shape()) {
    case Shape::boolean:
      out += value.as_bool() ? "true" : "false";
      return;
    case Shape::unsigned_int:
    case Shape::signed_int:
      return append_integer(out, value);
    case Shape::real:
      return append_real(out, value);
    case Shape::pointer:
      return append_formatted(out, FMT_COMPILE("0x{:x}"), value.as_unsigned());
    case Shape::duration:
      out += base::duration_text(value.as_duration(), base::Digits::all);
      return;
    case Shape::text:
      out += value.is_null() ? "(null)" : value.as_text();
      return;
    case Shape::bytes:
      return append_hex(out, value.as_bytes());
    case Shape::array:
      return append_array(out, value);
    case Shape::structure:
      return append_structure(out, value);
  }
}

void append_message(std::string& out, const Record& log) {
  const EventType& type = *log.type;
  const Values arguments = fields_of(log);
  const std::size_t limit = out.size() + type.format.size() + log.fields.size() + kMaxMessageGrowth;
  switch (type.syntax) {
    case Syntax::braces:
      return append_braces(out, type.format, arguments, limit);
    case Syntax::printf:
      return append_printf(out, type.format, arguments.begin(), arguments.end(), limit);
    case Syntax::printf_dynamic:
      if (const std::optional<Value> format = arguments.at(0)) {
        append_printf(out, format->is_null() ? "(null)" : format->as_text(),
                      std::next(arguments.begin()), arguments.end(), limit);
      }
      return;
    case Syntax::none:
      out += type.format;
      return;
  }
}

}  // namespace model

std::string message_of(const Record& log) {
  std::string message;
  model::append_message(message, log);
  return message;
}

}  // namespace lookback
