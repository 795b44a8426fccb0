#include "sql/table_loader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/digits.hpp"
#include "model/keys.hpp"
#include "output/flat_values.hpp"

namespace lookback::sql {

using output::Column;

TableLoader::TableLoader(const Database& database, output::Table table, const Query& query,
                         std::set<std::string>& warnings)
    : database_(database), table_(table), query_(query), warnings_(warnings) {
  std::vector<std::string> columns;
  const auto declare = [&](std::string_view name, std::string_view type) {
    const bool is_number = type == "BIGINT" || type == "DOUBLE" || type == "BOOLEAN";
    columns.push_back(fmt::format("{} {}", name, is_number ? type : "TEXT"));
    built_in_.emplace(name);
    const bool is_read = query.takes_all_columns || query.mentions(name) || name == "time_ns";
    return is_read ? add_parameter(name) : 0;
  };
  // Parquet has the first from the same number, and the last two from its folders' names.
  time_ = declare("time", "");
  for (const output::ColumnInfo& column : columns_of(table))
    parameters_.at(static_cast<std::size_t>(column.column)) = declare(column.name, column.type);
  date_ = declare("date", "");
  host_ = declare("host", "");
  database.run(fmt::format("CREATE TABLE {} ({})", table_name(table), fmt::join(columns, ", ")));
  first_look_up_ = static_cast<int>(filled_.size()) + 1;
  for (std::size_t place = 0; place < query.look_ups.size(); ++place) {
    const Column map = query.look_ups[place].map;
    add_column(look_up_name(query, place), map == Column::texts   ? "TEXT"
                                           : map == Column::reals ? "DOUBLE"
                                                                  : "BIGINT");
  }
}

int TableLoader::add_parameter(std::string_view name) {
  insert_.reset();
  filled_.push_back(quoted_name(name));
  return static_cast<int>(filled_.size());
}

int TableLoader::add_column(std::string_view name, std::string_view type) {
  const int parameter = add_parameter(name);
  database_.run(fmt::format("ALTER TABLE {} ADD {} {}", table_name(table_), filled_.back(), type));
  return parameter;
}

std::vector<TableLoader::Target> TableLoader::targets_of(const EventType& type) {
  std::vector<Target> targets;
  const std::vector<std::string>& keys = filler_.keys_of(type);
  for (std::size_t at = 0; at < keys.size(); ++at) {
    const std::string& key = keys[at];
    keys_.insert(key);
    for (std::size_t place = 0; place < query_.look_ups.size(); ++place) {
      if (query_.look_ups[place].key == key)
        targets.push_back({at, first_look_up_ + static_cast<int>(place), place});
    }
    if (!query_.fields.contains(lowered(key)) || key.empty()) continue;
    if (!built_in_.contains(lowered(key))) {
      int& parameter = fields_[lowered(key)];
      if (parameter == 0) parameter = add_column(key, "");
      targets.push_back({at, parameter});
    } else if (model::role_of(type) == model::Role::none && type.kind != Kind::counter) {
      warnings_.insert(fmt::format(
          "'{0}' is a column of {1}. The field of that name is integers['{0}'], reals['{0}'] or "
          "texts['{0}']",
          key, table_name(table_)));
    }
  }
  return targets;
}

void TableLoader::add(const Record& record, const state::Kin* kin,
                      const output::TableSource& source) {
  const std::vector<Target>& targets =
      targets_.get(*record.type, [&] { return targets_of(*record.type); });
  if (!insert_) {
    const std::string text =
        fmt::format("INSERT INTO {} ({}) VALUES ({})", table_name(table_), fmt::join(filled_, ", "),
                    fmt::join(std::string(filled_.size(), '?'), ", "));
    std::string_view rest = text;
    insert_ = database_.prepare(rest);
  }
  filler_.fill(*this, table_, record, kin, source.name);
  bind_text(host_, source.host);
  if (time_ != 0 || date_ != 0) {
    const base::SplitTime split(model::start_of(record));
    std::string time = fmt::format("{}.{:06}", split.second_text(), split.nanoseconds / 1000);
    const std::size_t date_size = time.find('T');
    time.at(date_size) = ' ';
    bind_text(time_, time);
    bind_text(date_, time.substr(0, date_size));
  }
  if (auto target = targets.begin(); target != targets.end()) {
    std::size_t at = 0;
    output::for_each_flat_value(record, [&](const Value& value) {
      for (; target != targets.end() && target->value == at; ++target) bind_value(*target, value);
      ++at;
    });
  }
  database_.step(insert_);
  sqlite3_reset(insert_.get());
  sqlite3_clear_bindings(insert_.get());
}

void TableLoader::bind_value(const Target& target, const Value& value) {
  const Column map = output::map_of(value);
  if (target.look_up) {
    if (query_.look_ups[*target.look_up].map != map) return;
    found_look_ups_.insert(*target.look_up);
  }
  if (map == Column::integers) {
    sqlite3_bind_int64(insert_.get(), target.parameter, value.as_signed());
  } else if (map == Column::reals) {
    sqlite3_bind_double(insert_.get(), target.parameter, output::real_of(value));
  } else if (value.shape() != Shape::text) {
    bind_text(target.parameter, output::plain_text(value));
  } else if (!value.is_null()) {
    bind_text(target.parameter, value.as_text());
  }
}

void TableLoader::bind_text(int parameter, std::string_view text) {
  if (parameter == 0) return;
  sqlite3_bind_text64(insert_.get(), parameter, text.empty() ? "" : text.data(), text.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);
}

void TableLoader::set_integer(Column column, std::int64_t value) {
  if (wants(column)) sqlite3_bind_int64(insert_.get(), parameter_of(column), value);
}

void TableLoader::set_real(Column column, double value) {
  if (wants(column)) sqlite3_bind_double(insert_.get(), parameter_of(column), value);
}

void TableLoader::set_text(Column column, std::string_view value) {
  bind_text(parameter_of(column), value);
}

}  // namespace lookback::sql
