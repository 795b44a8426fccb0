#include "top/watched.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/durations.hpp"
#include "base/escape.hpp"
#include "output/explain_output.hpp"
#include "reader/peers.hpp"

namespace lookback::top {

Watched::Watched(const std::vector<std::string>& names, const stream::Selection& selection,
                 Duration interval)
    : selection_(selection), names_(names), interval_(interval) {
  if (names.size() > model::kMaxSources)
    throw UsageError(fmt::format("top follows at most {} processes", model::kMaxSources));
  std::set<std::uint32_t> pids;
  for (const std::string& name : names) {
    labels_.push_back({name, static_cast<std::uint32_t>(labels_.size())});
    if (!pids.insert(processes_.emplace_back(name, selection.pairs, &labels_.back()).pid()).second)
      throw UsageError(fmt::format("'{}' is named twice, so its records would count twice", name));
  }
  if (std::ranges::none_of(processes_, [](const auto& each) {
        return each.fate().ending == stream::Ending::running;
      })) {
    throw Error(fmt::format(
        "process {} is not running ({}). 'lookback summary {}' shows what it did",
        processes_.front().pid(), ending_text(processes_.front().fate()), names.front()));
  }
  view_.emplace(selection, now());
  due_ = now() + interval;
}

std::optional<output::TopFrame> Watched::step() {
  if (at_end_) return std::nullopt;
  analysis::LiveView& view = view_.value();
  const Time time = now();
  std::size_t most = 0;
  for (reader::LiveProcess& process : processes_)
    most = std::max(most, process.read([&view](const Record& record) { view.take(record); }));
  rest_ = std::clamp<Duration>(most > reader::LiveProcess::kEnoughForALook ? rest_ / 2 : rest_ * 2,
                               std::chrono::milliseconds(1), std::chrono::milliseconds(32));
  at_end_ = std::ranges::all_of(processes_, &reader::LiveProcess::at_end);
  if (time < due_ && !at_end_) return std::nullopt;

  due_ = std::max(due_ + interval_, time + interval_ / 2);
  output::TopFrame frame;
  for (std::size_t at = 0; at < processes_.size(); ++at) {
    reader::LiveProcess& process = processes_[at];
    frame.processes.emplace_back(process.pid(), process.fate());
    if (process.at_end()) {
      view.note_end_of(model::process_key(process.pid(), &labels_[at]));
    } else {
      process.read_present_waits([&](const Record& begin) { view.take_present_wait(begin, time); });
    }
  }
  frame.figures = view.end_interval(time);
  return frame;
}

Duration Watched::rest() const {
  return at_end_ ? std::chrono::milliseconds(100)
                 : std::clamp(base::between(now(), due_), Duration{}, rest_);
}

std::string Watched::explain(const std::string& name, Time since, bool is_open) const {
  stream::Selection selection = selection_;
  if (!is_open) selection.since = stream::Moment::at(since);
  std::string text;
  Duration longest = Duration::min();
  for (std::size_t at = 0; at < processes_.size(); ++at) {
    const std::unique_ptr<reader::OpenedTrace> trace = processes_[at].history();
    const analysis::Answer answer = analysis::explain(
        *trace, selection,
        {name, is_open, "", [&] { return reader::possible_peers({names_[at]}, selection.pairs); }},
        names_[at]);
    if (answer.explanation && answer.explanation->span.duration > longest) {
      longest = answer.explanation->span.duration;
      text = output::explanation_text(*answer.explanation, answer.notes);
    } else if (text.empty() && !answer.notes.empty()) {
      text = base::escape_for_terminal(answer.notes.front());
    }
  }
  return text;
}

stream::Remarks Watched::remarks() const {
  stream::Remarks remarks{view_.value().warnings(), {}};
  for (const reader::LiveProcess& process : processes_)
    stream::append(remarks.damage, process.damage());
  return remarks;
}

}  // namespace lookback::top
