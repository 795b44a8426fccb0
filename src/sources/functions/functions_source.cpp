// --functions. The program's own hooks write the calls. The add-on only gives those hooks to a
// program that isn't linked with Lookback.
#include <fmt/format.h>

#include <lookback/detail/code.hpp>

#include "base/units.hpp"
#include "buffer/site_filter.hpp"
#include "model/branches.hpp"
#include "model/views.hpp"
#include "sources/addons/preload.hpp"
#include "sources/all_sources.hpp"

namespace lookback::sources {
namespace {

class FunctionsSource final : public DataSource {
 public:
  void declare(base::Parser& parser) override {
    parser.flag("--functions", is_on_,
                "Record each call in a program built with -finstrument-functions");
    parser.option("--depth", "N", depth_, "With --functions: only the outermost N levels of calls");
  }

  std::optional<Needs> check(bool has_command) override {
    if (depth_ && !is_on_) throw UsageError("--depth needs --functions");
    if (depth_) {
      filter_ = buffer::recording_filter(
          fmt::format("depth <= {}", base::count_value("--depth", *depth_, 1)));
    }
    preloads_ = has_command;
    return is_on_ ? std::optional(Needs{.every_record = true}) : std::nullopt;
  }

  void prepare(Setup& setup) const override {
    // This replaces the user's --filter, which is about the program's own fields.
    setup.rules.add(
        {settings::Action::filter, detail::code::kAllCalls, settings::kAnyChannel, 0, filter_});
    if (preloads_) setup.preloads.push_back(find_addon("functions"));
  }

  const Record& pass(const Record& record) override {
    if (record.type->kind == Kind::begin && model::role_of(record) == model::Role::call) ++calls_;
    return record;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  void summarise(RecordingSummary& summary) const override {
    summary.lines += "\n  calls    " + base::count_text(calls_);
    if (calls_ != 0) return;
    summary.lines +=
        ": is the program built with -finstrument-functions, and either dynamic or linked with "
        "Lookback?";
  }

 private:
  bool is_on_ = false;
  bool preloads_ = false;
  base::Option depth_;
  std::vector<std::byte> filter_;
  std::uint64_t calls_ = 0;
};

}  // namespace

std::unique_ptr<DataSource> functions_source() { return std::make_unique<FunctionsSource>(); }

}  // namespace lookback::sources
