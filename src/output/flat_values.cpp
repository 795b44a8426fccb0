#include "output/flat_values.hpp"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "base/escape.hpp"
#include "model/render.hpp"

namespace lookback::output {
namespace {

void add_flat_names(std::vector<std::string>& names, const std::vector<Field>& fields,
                    const std::string& prefix) {
  for (const Field& field : fields) {
    if (field.shape == Shape::structure) {
      add_flat_names(names, field.members, prefix + field.key + '.');
    } else {
      names.push_back(prefix + field.key);
    }
  }
}

}  // namespace

double real_of(const Value& value) {
  double real = value.as_real();
  if (value.shape() != Shape::real || value.field().size != sizeof(float)) return real;
  const std::string digits = fmt::format("{}", static_cast<float>(real));
  std::from_chars(digits.data(), digits.data() + digits.size(), real);
  return real;
}

std::string plain_text(const Value& value) {
  std::string text;
  model::append_value(text, value);
  return text;
}

std::vector<std::string> flat_names(const EventType& type, const std::string& field_prefix) {
  std::vector<std::string> names;
  if (type.kind != Kind::log) add_flat_names(names, type.fields, field_prefix);
  add_flat_names(names, type.context, "context.");

  std::set<std::string, std::less<>> taken;
  const auto take = [&taken](const std::string& name) {
    base::ByteBuffer json;
    base::append_json_string(json, name);
    return taken.emplace(json.text()).second;
  };
  for (std::string& name : names) {
    const std::string stem = name;
    for (int suffix = 2; !take(name); ++suffix) name = stem + '_' + std::to_string(suffix);
  }
  return names;
}

}  // namespace lookback::output
