// Fills one table, with only the columns that a query can read.
//
// A field that the query names becomes a column too, when the first record has it.
#pragma once

#include <array>
#include <map>
#include <set>

#include "output/rows.hpp"
#include "sql/database.hpp"
#include "sql/query.hpp"

namespace lookback::sql {

class TableLoader final : output::TableRow {
 public:
  // Creates the table. All three must outlast this.
  TableLoader(const Database& database, output::Table table, const Query& query,
              std::set<std::string>& warnings);

  void add(const Record& record, const state::Kin* kin, const output::TableSource& source);

  // The keys that its records have, and those of the query's look-ups that found a value.
  [[nodiscard]] const std::set<std::string>& keys() const { return keys_; }
  [[nodiscard]] const std::set<std::size_t>& found_look_ups() const { return found_look_ups_; }

 private:
  // Where one of a record's values goes.
  struct Target {
    std::size_t value;
    int parameter;
    std::optional<std::size_t> look_up{};
  };

  [[nodiscard]] bool wants(output::Column column) const override {
    return parameter_of(column) != 0;
  }
  void set_integer(output::Column column, std::int64_t value) override;
  void set_real(output::Column column, double value) override;
  void set_text(output::Column column, std::string_view value) override;
  void set_boolean(output::Column column, bool value) override {
    set_integer(column, value ? 1 : 0);
  }
  void set_json(output::Column column, std::string_view value) override { set_text(column, value); }

  [[nodiscard]] int parameter_of(output::Column column) const {
    return parameters_.at(static_cast<std::size_t>(column));
  }
  int add_parameter(std::string_view name);
  int add_column(std::string_view name, std::string_view type);
  std::vector<Target> targets_of(const EventType& type);
  void bind_text(int parameter, std::string_view text);
  void bind_value(const Target& target, const Value& value);

  const Database& database_;
  output::Table table_;
  const Query& query_;
  std::set<std::string>& warnings_;
  std::vector<std::string> filled_;  // the columns, by parameter from 1
  std::array<int, static_cast<std::size_t>(output::Column::truncated) + 1> parameters_{};
  int time_ = 0;
  int host_ = 0;
  int date_ = 0;
  int first_look_up_ = 0;
  std::set<std::string> built_in_;
  std::map<std::string, int> fields_;  // by their keys in lower case
  std::set<std::string> keys_;
  std::set<std::size_t> found_look_ups_;
  output::RowFiller filler_;
  output::TypeCache<std::vector<Target>> targets_;
  Statement insert_;
};

}  // namespace lookback::sql
