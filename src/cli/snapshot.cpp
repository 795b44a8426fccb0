#include <fmt/format.h>

#include "base/escape.hpp"
#include "base/units.hpp"
#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "buffer/history.hpp"
#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/options.hpp"
#include "ctf/folder.hpp"
#include "reader/trace.hpp"
#include "recorder/destination.hpp"
#include "stream/tally.hpp"

namespace lookback::cli {
namespace {

class Snapshot final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("SOURCE", source_, kSourceHelp);
    parser.option("-o,--output", "DIR", output_, "The trace folder to write");
    parser.flag("--pack", is_packed_, kPackHelp);
    selection_.declare(parser);
    parser.flag("--clear", clear_, "Then clear from the buffer what was saved");
    parser.flag("--force", force_, "Replace a trace that is in the folder");
  }

  int run() override {
    const std::filesystem::path folder = required("-o DIR", output_);
    const stream::Selection selection = stream::parse_selection(selection_.selection());
    refuse_to_replace_source(folder);
    if (clear_) return save_and_clear(folder, selection);
    prepare_to_read();
    reader::OpenedTrace trace({source_}, selection.pairs);
    trace.show_progress();
    for (const std::string& note : trace.notes()) say(note);
    return save(*stream::select(trace, selection, stream::Spans::whole), folder,
                trace.hosts().front());
  }

 private:
  void refuse_to_replace_source(const std::filesystem::path& folder) const {
    std::error_code error;
    if (!std::filesystem::is_directory(source_, error)) {
      if (!is_packed_ || !std::filesystem::equivalent(source_, folder, error)) return;
      throw Error(fmt::format("the output file {} is the source: choose another", folder.string()));
    }
    // A source's pieces and files may be links into the output folder.
    std::vector<std::filesystem::path> traces{source_};
    for (const ctf::PieceFolder& piece : ctf::pieces_in(source_)) traces.push_back(piece.folder);
    for (const std::filesystem::path& trace : traces) {
      for (const std::filesystem::path& source :
           {std::filesystem::canonical(trace, error),
            std::filesystem::canonical(trace / "metadata", error).parent_path()}) {
        if (std::filesystem::equivalent(source, folder, error) ||
            (force_ && std::filesystem::equivalent(source.parent_path(), folder, error))) {
          throw Error(fmt::format("the output folder {} holds the source: choose another",
                                  folder.string()));
        }
      }
    }
  }

  int save(stream::BatchSource& source, const std::filesystem::path& folder,
           std::string_view host) const {
    const auto trace = recorder::start_trace({folder, is_packed_, force_, std::string(host)});
    stream::TraceSink& writer = *trace;
    stream::Tally tally(writer);
    while (const Record* record = source.next()) tally.write(*record);
    for (const auto& [pid, fate] : source.fates()) writer.note_fate(pid, fate);
    writer.finish();
    for (const std::string& warning : source.warnings()) say(warning);
    say(fmt::format("saved {} ({}), {}. Next: lookback print {}",
                    base::count_text(tally.events(), "event"),
                    base::size_text(writer.bytes_written()), base::losses_text(tally.losses()),
                    base::shell_word(folder.string())));
    return report_damage(source.damage());
  }

  int save_and_clear(const std::filesystem::path& folder,
                     const stream::Selection& selection) const {
    if (!selection.events.empty() || !selection.filter.empty() || selection.since ||
        selection.until || selection.last) {
      throw UsageError(
          "--clear would also clear what the selection leaves out: only --channel goes with it");
    }
    if (std::error_code error;
        !buffer::parse_pid(source_) && std::filesystem::is_directory(source_, error)) {
      throw UsageError(fmt::format("--clear needs a process, and {} is a folder", source_));
    }
    const buffer::Buffers buffers =
        buffer::find_process(source_, buffer::Access::write, buffer::Wanted::any);
    if (buffers.back()->is_copy())
      throw UsageError(fmt::format("--clear needs a process, and {} is a saved copy", source_));
    auto owned = std::make_unique<buffer::History>(buffers);
    buffer::History& history = *owned;
    const auto source =
        stream::select(stream::pair_events(std::move(owned), selection.pairs), selection);
    const int status = save(*source, folder, ring::text_in(buffers.front()->identity().host));
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      std::vector<buffer::LanePosition> saved = history.end_positions(index);
      std::erase_if(saved, [&](const buffer::LanePosition& lane) {
        return !selection.channel.empty() &&
               buffers[index]->channel_name(lane.channel) != selection.channel;
      });
      buffer::Control(*buffers[index]).clear(saved);
    }
    return status;
  }

  std::string source_;
  Option output_;
  SelectionOptions selection_;
  bool clear_ = false;
  bool force_ = false;
  bool is_packed_ = false;
};

}  // namespace

std::unique_ptr<Command> snapshot_command() { return std::make_unique<Snapshot>(); }

}  // namespace lookback::cli
