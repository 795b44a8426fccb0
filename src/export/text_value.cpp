#include "export/text_value.hpp"

#include <array>
#include <string>
#include <utility>

#include "export/digits.hpp"
#include "export/escape.hpp"
#include "model/render.hpp"

namespace lookback::exporting {
namespace {

void append_text_members(model::ByteBuffer& out, const Value& structure) {
  std::string_view separator;
  const bool is_list = structure.field().is_list;
  out.put(is_list ? '[' : '{');
  for (const Value member : structure.members()) {
    out.append(std::exchange(separator, ", "));
    if (!is_list) {
      append_for_terminal(out, member.key());
      out.put('=');
    }
    append_text_value(out, member);
  }
  out.put(is_list ? ']' : '}');
}

}  // namespace

void append_text_value(model::ByteBuffer& out, const Value& value) {
  const Field& field = value.field();
  const bool is_decimal = !field.hex && field.labels.empty();
  if (field.shape == Shape::unsigned_int && is_decimal) {
    return append_number(out, value.as_unsigned());
  }
  if (field.shape == Shape::signed_int && is_decimal) return append_number(out, value.as_signed());
  if (field.shape == Shape::structure) return append_text_members(out, value);

  if (value.is_null()) {
    out.append("null");
  } else if (field.shape == Shape::text) {
    append_quoted_for_terminal(out, value.as_text());
  } else {
    std::string plain;
    model::append_value(plain, value);
    append_for_terminal(out, plain);
  }
  if (value.is_cut()) out.append("...");
}

void append_rounded(model::ByteBuffer& out, Duration duration) {
  static constexpr std::array<std::string_view, 4> kUnits{"ns", "us", "ms", "s"};
  std::int64_t thousandths = duration.count();  // of the unit
  if (thousandths < 1000) {
    append_number(out, thousandths);
    return out.append(kUnits[0]);
  }
  std::size_t unit = 1;
  for (; unit + 1 < kUnits.size() && thousandths >= 999'500; ++unit) {
    thousandths = thousandths / 1000 + (thousandths % 1000 >= 500 ? 1 : 0);
  }
  if (thousandths >= 99'950) {
    append_number(out, (thousandths + 500) / 1000);
  } else if (thousandths >= 9'995) {
    const std::int64_t tenths = (thousandths + 50) / 100;
    append_number(out, tenths / 10);
    out.put(std::array{'.', static_cast<char>('0' + tenths % 10)});
  } else {
    const std::int64_t hundredths = (thousandths + 5) / 10;
    append_number(out, hundredths / 100);
    out.put(std::array{'.', static_cast<char>('0' + hundredths / 10 % 10),
                       static_cast<char>('0' + hundredths % 10)});
  }
  out.append(kUnits[unit]);
}

}  // namespace lookback::exporting
