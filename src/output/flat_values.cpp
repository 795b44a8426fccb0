#include "output/flat_values.hpp"

#include <set>

#include "base/escape.hpp"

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
