#include "sql/sql.hpp"

#include <unistd.h>

#include "cli/input.hpp"
#include "sql/query.hpp"

namespace lookback::cli {
namespace {

class SqlCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser, "QUERY", query_, "SQL over the tables spans, events, samples and waits");
    parser.flag("--csv", csv_, "Comma-separated values, under their headings");
    parser.flag("--json", json_, "One JSON object a row");
  }

  int run() override {
    if (csv_ && json_) throw UsageError("--csv does not go with --json");
    sql::parse_query(query_);
    std::vector<output::TableSource> sources;
    for (const std::string& name : input_.names()) {
      const std::string& host = input_.trace().hosts()[sources.size()];
      sources.push_back({name, host.empty() ? "unknown" : host});
    }
    const sql::Format format = csv_    ? sql::Format::csv
                               : json_ ? sql::Format::json
                                       : sql::Format::text;
    return input_.conclude(sql::run_query(
        {input_.trace_on_one_clock(), input_.selection(), sources, query_, format, STDOUT_FILENO}));
  }

 private:
  Input input_;
  std::string query_;
  bool csv_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> sql_command() { return std::make_unique<SqlCommand>(); }

}  // namespace lookback::cli
