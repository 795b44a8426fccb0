#include <fmt/format.h>

#include "capture/control.hpp"
#include "capture/finder.hpp"
#include "capture/history.hpp"
#include "capture/sources.hpp"
#include "capture/tally.hpp"
#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "ctf/folder.hpp"
#include "ctf/writer.hpp"
#include "model/spans.hpp"

namespace lookback::cli {
namespace {

class Snapshot final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("SOURCE", source_, kSourceHelp);
    parser.option("-o,--output", "DIR", output_, "The trace folder to write");
    selection_.declare(parser);
    parser.flag("--clear", clear_, "Then clear from the buffer what was saved");
    parser.flag("--force", force_, "Replace a trace that is in the folder");
  }

  int run() override {
    const std::filesystem::path folder = required("-o DIR", output_);
    const model::Selection selection = capture::parse_selection(selection_.selection());
    refuse_to_replace_source(folder);
    if (clear_) return save_and_clear(folder, selection);
    capture::OpenedSource source = capture::open_source(source_);
    for (const std::string& note : source.notes) say(note);
    auto records =
        model::pair_events(model::pair_spans(std::move(source.records)), selection.pairs);
    return save(*model::select(std::move(records), selection), folder, source.host);
  }

 private:
  void refuse_to_replace_source(const std::filesystem::path& folder) const {
    std::error_code error;
    const std::filesystem::path source = std::filesystem::canonical(source_, error);
    if (std::filesystem::is_directory(source, error) &&
        (std::filesystem::equivalent(source, folder, error) ||
         (force_ && std::filesystem::equivalent(source.parent_path(), folder, error)))) {
      throw Error(
          fmt::format("the output folder {} holds the source: choose another", folder.string()));
    }
  }

  int save(model::SelectedSource& source, const std::filesystem::path& folder,
           std::string_view host) const {
    ctf::prepare_output(folder, force_);
    ctf::TraceWriter writer(folder, {.host = std::string(host)});
    capture::Tally tally(writer);
    while (const Record* record = source.next()) tally.write(*record);
    writer.finish();
    for (const std::string& warning : source.warnings()) say(warning);
    say(fmt::format("saved {} ({}), {}. Next: lookback print {}",
                    capture::count_text(tally.events(), "event"),
                    capture::size_text(writer.bytes_written()), losses_text(tally.losses()),
                    shell_word(folder.string())));
    return report_damage(source.damage());
  }

  int save_and_clear(const std::filesystem::path& folder, const model::Selection& selection) const {
    if (!selection.events.empty() || !selection.filter.empty() || selection.since ||
        selection.until || selection.last) {
      throw UsageError(
          "--clear would also clear what the selection leaves out: only --channel goes with it");
    }
    if (std::error_code error;
        !capture::parse_pid(source_) && std::filesystem::is_directory(source_, error)) {
      throw UsageError(fmt::format("--clear needs a process, and {} is a folder", source_));
    }
    const capture::Buffers buffers =
        capture::find_process(source_, capture::Access::write, capture::Wanted::any);
    if (buffers.back()->is_copy())
      throw UsageError(fmt::format("--clear needs a process, and {} is a saved copy", source_));
    auto owned = std::make_unique<capture::History>(buffers);
    capture::History& history = *owned;
    const auto source =
        model::select(model::pair_events(std::move(owned), selection.pairs), selection);
    const int status = save(*source, folder, ring::text_in(buffers.front()->identity().host));
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      std::vector<capture::LanePosition> saved = history.end_positions(index);
      std::erase_if(saved, [&](const capture::LanePosition& lane) {
        return !selection.channel.empty() &&
               buffers[index]->channel_name(lane.channel) != selection.channel;
      });
      capture::Control(*buffers[index]).clear(saved);
    }
    return status;
  }

  std::string source_;
  Option output_;
  SelectionOptions selection_;
  bool clear_ = false;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> snapshot_command() { return std::make_unique<Snapshot>(); }

}  // namespace lookback::cli
