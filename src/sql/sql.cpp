#include "sql/sql.hpp"

#include <fmt/format.h>

#include <deque>

#include "base/units.hpp"
#include "filter/mistake.hpp"
#include "model/keys.hpp"
#include "sql/percentiles.hpp"
#include "sql/results.hpp"
#include "sql/table_loader.hpp"
#include "state/intervals.hpp"

namespace lookback::sql {
namespace {

using output::Table;

constexpr std::string_view kNoSuchColumn = "no such column: ";

class Answering {
 public:
  explicit Answering(const SqlRequest& request)
      : request_(request), query_(parse_query(request.query)) {
    add_percentiles(database_, warnings_);
    for (const Table table : output::kTables)
      loaders_.emplace_back(database_, table, query_, warnings_);
  }

  // So that a slip is told before a long reading. A column may still turn out to be a field.
  void check_first_statement() const {
    try {
      std::string_view rest = query_.text;
      const Statement unused = database_.prepare(rest);
    } catch (const UsageError& error) {
      const std::string_view cause = error.what();
      if (!cause.starts_with(kNoSuchColumn) && !cause.starts_with("cannot join using"))
        refuse(cause);
    }
  }

  stream::Remarks load() {
    std::array<bool, output::kTables.size()> is_read{};
    for (const Table table : output::kTables)
      is_read.at(static_cast<std::size_t>(table)) = query_.mentions(table_name(table));
    std::uint64_t lost = 0;
    std::uint64_t kept = 0;
    const auto load = [&](const state::Interval& interval) {
      const Record& record = *interval.record;
      if (record.type->kind == Kind::lost) lost += loss_of(record).count;
      for (const Table table : output::tables_of(record)) {
        const auto place = static_cast<std::size_t>(table);
        if (!is_read.at(place)) continue;
        kept += interval.is_kept && table == Table::spans ? 1 : 0;
        loaders_[place].add(record, interval.kin,
                            request_.sources.at(model::number_of(record.source)));
      }
    };
    database_.run("BEGIN");
    stream::Remarks remarks =
        state::read_intervals(request_.trace, request_.selection, load,
                              {.kinship = query_.takes_all_columns || query_.mentions("span_id") ||
                                          query_.mentions("parent_id")});
    database_.run("COMMIT");
    if (lost != 0)
      warnings_.insert(fmt::format("the tables lack {}", base::count_text(lost, "lost record")));
    if (kept != 0) {
      warnings_.insert(fmt::format(
          "the table has {} that were kept for being slow, which raises its percentiles",
          base::count_text(kept, "older span")));
    }
    note_empty_look_ups();
    return remarks;
  }

  void answer() const {
    output::Output out(request_.fd);
    bool has_result = false;
    for (std::string_view rest = query_.text; !rest.empty();) {
      const Statement statement = prepare(rest);
      if (!statement) continue;
      std::vector<std::string> headings(
          static_cast<std::size_t>(sqlite3_column_count(statement.get())));
      for (std::size_t at = 0; at < headings.size(); ++at)
        headings[at] =
            plain_heading(query_, sqlite3_column_name(statement.get(), static_cast<int>(at)));
      if (headings.empty()) {
        database_.step(statement);
        continue;
      }
      if (std::exchange(has_result, true) && request_.format != Format::json) out.end_line();
      write_results(database_, statement, headings, request_.format, out);
    }
  }

  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  Statement prepare(std::string_view& rest) const {
    try {
      return database_.prepare(rest);
    } catch (const UsageError& error) {
      refuse(error.what());
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    std::string hint;
    if (cause.starts_with("no such table"))
      hint = ". The tables are spans, events, samples and waits";
    if (cause.starts_with(kNoSuchColumn)) {
      std::set<std::string> names;
      for (const Table table : output::kTables) {
        if (!query_.mentions(table_name(table))) continue;
        const std::set<std::string>& keys = loaders_[static_cast<std::size_t>(table)].keys();
        names.insert(keys.begin(), keys.end());
        for (const output::ColumnInfo& column : columns_of(table)) names.emplace(column.name);
      }
      if (const auto nearest = filter::nearest(cause.substr(kNoSuchColumn.size(), 100), names)) {
        hint = fmt::format(". The nearest column or field is {}, and text goes in single quotes",
                           quoted_name(*nearest));
      }
    }
    throw UsageError(
        fmt::format("in the query: {}{}", plain_heading(query_, std::string(cause)), hint));
  }

  void note_empty_look_ups() {
    for (std::size_t place = 0; place < query_.look_ups.size(); ++place) {
      const LookUp& look_up = query_.look_ups[place];
      const auto is_found = [place](const TableLoader& loader) {
        return loader.found_look_ups().contains(place);
      };
      const auto has_key = [&look_up](const TableLoader& loader) {
        return loader.keys().contains(look_up.key);
      };
      if (std::ranges::any_of(loaders_, is_found)) continue;
      warnings_.insert(fmt::format("{} is NULL in every row: {}", look_up.heading,
                                   std::ranges::any_of(loaders_, has_key)
                                       ? "that key is in another of integers, reals and texts"
                                       : "no record has that key"));
    }
  }

  const SqlRequest& request_;
  Query query_;
  std::set<std::string> warnings_;
  Database database_;
  std::deque<TableLoader> loaders_;  // by Table
};

}  // namespace

stream::Remarks run_query(const SqlRequest& request) {
  Answering answering(request);
  answering.check_first_statement();
  stream::Remarks remarks = answering.load();
  answering.answer();
  remarks.warnings.insert(remarks.warnings.end(), answering.warnings().begin(),
                          answering.warnings().end());
  return remarks;
}

}  // namespace lookback::sql
