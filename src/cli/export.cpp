#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/otlp.hpp"
#include "otlp/export.hpp"
#include "output/export_file.hpp"
#include "output/exports.hpp"

namespace lookback::cli {
namespace {

class ExportCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--format", "FORMAT", format_, "perfetto, chrome, pprof, csv, parquet or otlp");
    parser.option(
        "-o,--output", "PATH", output_,
        "The file, or - for standard output; for parquet, a folder; for otlp, also a URL");
    input_.declare(parser);
    parser.option("--view", "VIEW", view_, "pprof: samples (the default), blocked, alloc or live");
    parser.option("--span", "NAME", span_, "pprof: only what happens inside spans of this name");
    parser.option("--host", "NAME", host_, "parquet: the host, in place of what the sources say");
    parser.flag("--force", force_, "parquet: replace the tables that are in the folder");
  }

  int run() override {
    std::vector<std::string_view> names;
    for (const output::ExportFormat& format : output::export_formats())
      names.push_back(format.name);
    names.push_back(kOtlpFormat);
    const std::string& name = required(fmt::format("--format {}", fmt::join(names, "|")), format_);
    const std::size_t chosen = choice_value("--format", name, names);
    check_options(names[chosen]);
    if (names[chosen] == kOtlpFormat) return export_otlp();
    const output::ExportFormat& format = output::export_formats()[chosen];
    const std::string& path = required("-o PATH", output_);
    check_usage(format, path);
    const auto view = static_cast<analysis::View>(
        choice_value("--view", view_.value_or("samples"), analysis::kViewNames));
    output::ExportRequest request{
        input_.trace_on_one_clock(), input_.selection(), path, input_.as_arguments(), view,
        span_.value_or("")};
    if (format.name == "parquet")
      request.parquet = {.sources = sources_with_hosts(), .force = force_};
    const output::Exported exported = format.write(request);
    if (path != "-") say(fmt::format("exported {} to {}", exported.summary, path));
    return input_.conclude(exported.remarks);
  }

 private:
  int export_otlp() {
    const otlp::Settings settings = otlp::read_settings(output_, getenv);
    if (settings.path && settings.path != "-")
      output::refuse_to_change_sources(*settings.path, input_.names());
    const otlp::Sent sent = otlp::export_trees(input_.trace_on_one_clock(), input_.selection(),
                                               settings, input_.trace().hosts());
    const int status = input_.conclude(sent.remarks);
    return report_receipt(sent.receipt, settings) ? status : kFailed;
  }

  void check_options(std::string_view format) const {
    if ((view_ || span_) && format != "pprof")
      throw UsageError("--view and --span go only with --format pprof");
    if (host_ && format != "parquet") throw UsageError("--host goes only with --format parquet");
    if (host_ && host_->empty()) throw UsageError("--host has an empty value");
  }

  void check_usage(const output::ExportFormat& format, const std::string& path) const {
    using Makes = output::ExportFormat::Makes;
    if (path != "-") return output::refuse_to_change_sources(path, input_.names());
    if (format.makes == Makes::folder)
      throw UsageError(fmt::format("--format {} writes a folder: name one", format.name));
    if (format.makes == Makes::binary && isatty(STDOUT_FILENO) != 0) {
      throw UsageError("this format is not text, so it is not for a terminal: name a file");
    }
  }

  std::vector<output::TableSource> sources_with_hosts() {
    std::vector<output::TableSource> sources;
    for (const std::string& name : input_.names()) {
      const std::string host = host_.value_or(input_.trace().hosts()[sources.size()]);
      if (host.empty())
        say(fmt::format("{} does not say which host it is from: --host NAME does", name));
      sources.push_back({name, host.empty() ? "unknown" : host});
    }
    return sources;
  }

  Input input_;
  Option format_;
  Option output_;
  Option view_;
  Option span_;
  Option host_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace lookback::cli
