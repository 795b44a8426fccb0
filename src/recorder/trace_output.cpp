#include "recorder/trace_output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <ctime>

#include "base/console.hpp"
#include "base/escape.hpp"
#include "base/units.hpp"
#include "buffer/buffer_feed.hpp"
#include "ctf/folder.hpp"
#include "recorder/destination.hpp"

namespace lookback::recorder {
namespace {

std::filesystem::path dated_name(std::string_view suffix) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char name[64];
  std::strftime(name, sizeof name, "lookback-%Y%m%d-%H%M%S", localtime_r(&now, &local));
  std::filesystem::path folder = fmt::format("{}{}", name, suffix);
  for (int copy = 2; std::filesystem::exists(folder); ++copy)
    folder = fmt::format("{}-{}{}", name, copy, suffix);
  return folder;
}

// Shows each record to the sources that ask for it, on its way to the next sink.
class Passing final : public Sink {
 public:
  Passing(const ActiveSources& sources, Sink& next) : sources_(sources), next_(next) {}

  void write(const Record& record) override {
    const Record* latest = &record;
    for (const auto& [source, needs] : sources_.all()) {
      if (needs.every_record) latest = &source->pass(*latest);
    }
    next_.write(*latest);
  }
  void flush() override { next_.flush(); }
  void finish() override { next_.finish(); }

 private:
  const ActiveSources& sources_;
  Sink& next_;
};

}  // namespace

TraceOutput::TraceOutput(const TraceOptions& options, const ActiveSources& sources,
                         const sources::Recording& recording)
    : sources_(sources),
      recording_(recording),
      folder_(options.folder ? *options.folder
                             : dated_name(options.is_packed ? kPackedSuffix : "")),
      held_(options.held),
      // Each flush ends a block of a packed file, and small blocks pack badly.
      flush_period_(std::chrono::seconds(options.is_packed ? 2 : 0)) {
  if (options.rotation) {
    ctf::prepare_output(folder_, options.force);
    auto pieces = std::make_unique<ctf::RotatingWriter>(folder_, *options.rotation);
    pieces_ = pieces.get();
    trace_ = std::move(pieces);
  } else if (held_ == nullptr) {
    trace_ = start_trace({folder_, options.is_packed, options.force});
  }
  Sink& writer = trace_ ? static_cast<Sink&>(*trace_) : *held_;
  if (sources.option_with(&sources::Needs::every_record) != nullptr)
    through_sources_ = std::make_unique<Passing>(sources, writer);
  tally_.emplace(through_sources_ ? *through_sources_ : writer);
  if (!sources.all().empty() || held_ != nullptr) expect_slow_work();
}

void TraceOutput::write(const std::shared_ptr<Decoding>& decoding, const Piece& piece) {
  if (!worker_.has_thread()) return decode(*decoding, piece);
  // A piece may be a few bytes of a whole sub-buffer's memory, so the queue gets a copy that fits.
  worker_.post(
      [this, decoding, copy = piece,
       bytes = std::vector(piece.bytes.begin(), piece.bytes.end())]() mutable {
        copy.bytes = bytes;
        decode(*decoding, copy);
      },
      piece.bytes.size());
}

void TraceOutput::decode(Decoding& decoding, const Piece& piece) {
  if (decoding.lanes.empty()) {
    // The buffer's own list of damage belongs to the draining thread.
    decoding.provenance.report = [this, &decoding](std::string_view what) {
      damage_.add(fmt::format("{}: {}", decoding.buffer->path().string(), what));
    };
  }
  buffer::LaneDecoder& lane = decoding.lanes
                                  .try_emplace(buffer::lane_key(piece.channel, piece.lane),
                                               decoding.provenance, piece.channel, piece.lane)
                                  .first->second;
  lane.start(piece);
  lane.write_all(sink_for(decoding));
}

Sink& TraceOutput::sink_for(Decoding& decoding) {
  return decoding.ids ? static_cast<Sink&>(*decoding.ids) : *tally_;
}

void TraceOutput::write(const std::shared_ptr<Decoding>& decoding, buffer::PresentWaits waits) {
  expect_slow_work();
  worker_.post([this, decoding, waits = std::move(waits)] {
    waits.visit(decoding->provenance,
                [&](const Record& begin) { sink_for(*decoding).write(begin); });
  });
}

void TraceOutput::translate(const std::shared_ptr<Decoding>& decoding, int pid, ThreadIds threads) {
  worker_.post([this, decoding, pid, threads = std::move(threads)] {
    if (!decoding->ids) decoding->ids.emplace(pid, *tally_, untranslated_);
    decoding->ids->add(threads);
  });
}

void TraceOutput::drain_sources() {
  if (sources_.all().empty() || is_drain_queued_.exchange(true)) return;
  worker_.post([this] {
    is_drain_queued_ = false;
    for (const auto& active : sources_.all()) active.source->drain(*tally_);
  });
}

void TraceOutput::note_fate(std::uint32_t pid, stream::Fate fate) {
  worker_.post([this, pid, fate = std::move(fate)] {
    keep_fate(pid, fate);
    if (fate.ending == stream::Ending::crashed || fate.ending == stream::Ending::dead) {
      update(unexplained_[pid], fate);
    } else {
      unexplained_.erase(pid);
    }
  });
}

void TraceOutput::keep_fate(std::uint32_t pid, const stream::Fate& fate) {
  trace_ ? trace_->note_fate(pid, fate) : held_->note_fate(pid, fate);
}

// At the end, the sources have written what was unfinished like any other record.
void TraceOutput::advance_held(Time time) {
  held_->advance_to(time, [this, time](Sink& sink) {
    for (const auto& active : sources_.all()) {
      if (time != Time::max()) active.source->show_unfinished(sink);
    }
  });
}

void TraceOutput::note_signals(std::map<int, int> by_pid) {
  worker_.post([this, by_pid = std::move(by_pid)] { signals_ = by_pid; });
}

// Returns the summary's lines about the processes that a signal ended.
std::string TraceOutput::finish_fates() {
  constexpr std::size_t kMostLines = 5;
  std::string lines;
  std::size_t count = 0;
  for (auto& [pid, fate] : unexplained_) {
    if (const auto signal = signals_.find(static_cast<int>(pid));
        signal != signals_.end() && fate.signal.empty()) {
      fate.ending =
          stream::is_crash(signal->second) ? stream::Ending::crashed : stream::Ending::killed;
      fate.signal = stream::signal_name(signal->second);
      keep_fate(pid, fate);
    }
    if (fate.ending != stream::Ending::dead && ++count <= kMostLines)
      lines += fmt::format("\n  ended    {} ({}) {}", fate.name, pid, ending_text(fate));
  }
  return count <= kMostLines ? lines
                             : lines + fmt::format(", and {} more by signals", count - kMostLines);
}

void TraceOutput::flush(std::vector<std::filesystem::path> spent, Time now) {
  worker_.post([this, now, spent = std::move(spent)] {
    if (!spent.empty() || elapsed() - flushed_at_ >= flush_period_) {
      tally_->flush();
      flushed_at_ = elapsed();
    }
    for (const std::filesystem::path& path : spent) unlink(path.c_str());
    // Every ring has been drained several times since then.
    if (held_ != nullptr) return advance_held(now - std::chrono::milliseconds(150));
    if (elapsed() < std::chrono::milliseconds(250)) return;
    base::show_progress(fmt::format("recording {}: {}, {}, {} lost", base::duration_text(elapsed()),
                                    base::count_text(tally_->events(), "event"),
                                    base::size_text(trace_->bytes_written()),
                                    base::count_text(tally_->lost())));
  });
}

void TraceOutput::finish(DrainSummary drained) {
  std::string endings;
  worker_.post([this, &endings] {
    for (const auto& active : sources_.all()) active.source->finish(*tally_);
    endings = finish_fates();
    for (const auto& [pid, fate] : recording_.commands) {
      if (trace_) trace_->note_fate(pid, fate);
    }
    tally_->finish();
    if (held_ != nullptr) advance_held(Time::max());
  });
  worker_.wait();
  sources::RecordingSummary summary;
  summary.processes = drained.processes;
  summary.advice_if_empty =
      "no process made a buffer: is the program linked with Lookback, and does it reach a call "
      "site?";
  if (pieces_ != nullptr) {
    summary.lines = fmt::format(", {}, of which the oldest {} removed",
                                base::count_text(pieces_->pieces_written(), "piece"),
                                pieces_->pieces_removed());
  }
  for (const auto& active : sources_.all()) active.source->summarise(summary);
  summary.lines += endings;
  for (const std::string& sentence : damage_.sentences()) drained.problems.add(sentence);
  std::string losses = base::losses_text(tally_->losses());
  if (!drained.problems.sentences().empty())
    losses = tally_->lost() == 0 ? "unknown: see below" : losses + ", and see below";
  const std::string amount =
      fmt::format("{} from {} in {}", base::count_text(tally_->events(), "event"),
                  base::count_text(summary.processes, "process"), base::duration_text(elapsed()));
  if (held_ != nullptr) {
    base::say(fmt::format("watched {}{}\n  losses   {}", amount, summary.lines, losses));
  } else {
    base::say(fmt::format(
        "recorded {}\n  trace    {} ({}){}\n  losses   {}\n  program  {}\n  next     lookback {} "
        "{}",
        amount, folder_.string(), base::size_text(trace_->bytes_written()), summary.lines, losses,
        drained.blocked == Duration(0)
            ? "never paused by the recorder"
            : "paused by the recorder for " + base::duration_text(drained.blocked) + " in all",
        summary.next_step.empty() ? "print" : summary.next_step,
        base::shell_word(folder_.string())));
  }
  for (const std::string& problem : drained.problems.sentences()) base::say(problem);
  if (untranslated_ != 0) {
    base::say(
        "threads of another pid namespace ended before their ids could be looked up. So no "
        "samples or switches are matched with " +
        base::count_text(untranslated_, "record") + " of theirs");
  }
  if (tally_->events() == 0 && summary.processes == 0 && drained.problems.sentences().empty())
    base::say(summary.advice_if_empty);
}

}  // namespace lookback::recorder
