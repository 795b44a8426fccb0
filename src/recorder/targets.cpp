#include "recorder/targets.hpp"

#include <fmt/format.h>

#include <csignal>

#include "base/console.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "buffer/site_filter.hpp"
#include "filter/compile.hpp"
#include "sources/perf/system.hpp"
#include "sources/probes/inventory.hpp"
#include "symbols/names.hpp"

namespace lookback::recorder {
namespace {

constexpr Duration kLookPeriod = std::chrono::milliseconds(100);

std::string failure_text(int pid, const Error& error) {
  return fmt::format("{} ({}) is not traced in full: {}", sources::thread_name(pid, pid), pid,
                     error.what());
}

}  // namespace

Targets::Targets(RunningProcesses wanted, Settings settings, Recorder& recorder,
                 ActiveSources& sources, sources::Recording& recording)
    : wanted_(std::move(wanted)),
      settings_(std::move(settings)),
      recorder_(recorder),
      sources_(sources),
      recording_(recording) {
  for (std::string_view rest = wanted_.list; !rest.empty(); filter::take(rest, ',')) {
    const std::string_view name =
        filter::trim(filter::take_while(rest, [](char c) { return c != ','; }));
    // After --pid a number can only be a pid.
    add_listed((std::ranges::all_of(name, filter::is_digit) ? "pid:" : "") + std::string(name));
  }
  if (known_.empty() && new_buffers_.empty() && wanted_.names.empty())
    throw UsageError("--pid has an empty value");
  std::vector<int> pids = listed_;
  std::ranges::copy(pids_by_name(), std::back_inserter(pids));
  for (std::size_t at = 0, count = pids.size(); wanted_.with_children && at < count; ++at)
    std::ranges::copy(sources::descendants_of(pids[at]), std::back_inserter(pids));
  for (const int pid : pids) {
    if (!known_.contains(pid)) known_[pid] = attach_buffers(pid);
  }
  has_had_any_ = wanted_.names.empty() || !pids.empty();
  if (!has_had_any_)
    base::say(fmt::format("no process is named '{}' yet, so this waits for one", wanted_.names));
  if (!is_from_outside_ && new_buffers_.empty() && wanted_.names.empty())
    throw Error("none of those processes has a buffer. --waits, --sample and --probe need none");
  buffer::check_against_sites(new_buffers_, "*", std::nullopt,
                              buffer::recording_filter(settings_.filter));
  recording_.epoch_offset = recorder_.fix_epoch_offset();
  sources_.join(recording_);
  if (is_from_outside_) attach_sources(pids);
  if (!wanted_.with_children) mention_children();
}

void Targets::add_listed(const std::string& process) {
  const auto pid = buffer::parse_pid(process);
  if (const std::string* option = sources_.option_with(&sources::Needs::from_outside);
      option != nullptr && !pid)
    throw UsageError(fmt::format(
        "{} needs a pid, not '{}'. For the processes of a name, use --name", *option, process));
  if (pid) {
    listed_.push_back(static_cast<int>(*pid));
    known_[listed_.back()] = false;
    if ((is_from_outside_ || wanted_.with_children) &&
        buffer::mapped_buffers(*pid, buffer::Access::read).empty())
      return;
  }
  buffer::Buffers buffers;
  try {
    buffers = buffer::find_process(process, buffer::Access::write, buffer::Wanted::running);
  } catch (const Error& error) {
    const std::string advice =
        pid ? sources::advice_on_other_probes({listed_.back(), std::nullopt, false}) : "";
    if (advice.empty()) throw;
    throw Error(fmt::format("{}\n{}", error.what(), advice));
  }
  if (pid) known_[listed_.back()] = true;
  if (recorder_.attach(buffers))
    new_buffers_.insert(new_buffers_.end(), buffers.begin(), buffers.end());
}

// Returns whether it has any, even if they can't be had.
bool Targets::attach_buffers(int pid) {
  try {
    const buffer::Buffers buffers =
        buffer::mapped_buffers(static_cast<std::uint32_t>(pid), buffer::Access::write);
    if (buffers.empty()) return false;
    if (recorder_.attach(buffers))
      new_buffers_.insert(new_buffers_.end(), buffers.begin(), buffers.end());
  } catch (const Error& error) {
    if (sources::is_running(pid))
      recorder_.report_missing(fmt::format("pid {}: {}", pid, error.what()));
  }
  return true;
}

// Among children and namesakes, some may have ended or be other programs, which lack a probe.
void Targets::attach_sources(const std::vector<int>& pids) {
  const bool is_strict = !wanted_.with_children && wanted_.names.empty();
  for (const int pid : listed_) {
    if (sources::process_of(pid) != pid || !sources::is_running(pid))
      throw Error(fmt::format("there is no running process with pid {}", pid));
  }
  std::vector<std::string> failures;
  std::exception_ptr first;
  std::set<int> tried;
  for (const int pid : pids) {
    try {
      if (tried.insert(pid).second)
        sources_.attach({pid, std::nullopt, /*is_optional=*/!new_buffers_.empty()}, recording_);
    } catch (const Error& error) {
      if (is_strict) throw;
      if (!sources::is_running(pid)) continue;
      if (!first) first = std::current_exception();
      failures.push_back(failure_text(pid, error));
    }
  }
  if (first && failures.size() == tried.size()) std::rethrow_exception(first);
  for (const std::string& failure : failures) base::say(failure);
}

std::vector<int> Targets::pids_by_name() const {
  return wanted_.names.empty() ? std::vector<int>() : sources::processes_named(wanted_.names);
}

void Targets::mention_children() const {
  for (const int pid : listed_) {
    const auto count = std::ranges::count_if(sources::descendants_of(pid),
                                             [this](int child) { return !known_.contains(child); });
    if (count == 0) continue;
    base::say(
        fmt::format("pid {} has {} that this leaves out; --children takes them too", pid,
                    base::count_text(static_cast<std::uint64_t>(count), "running child process")));
  }
}

void Targets::apply_settings() {
  for (const auto& buffer : std::exchange(new_buffers_, {}))
    applied_.emplace_back(buffer, settings_.rules, settings_.size);
}

void Targets::look_for_more(TraceOutput& output) {
  if (wanted_.names.empty() || output.elapsed() - looked_at_ < kLookPeriod) return;
  looked_at_ = output.elapsed();
  std::erase_if(known_,
                [](const auto& entry) { return ::kill(entry.first, 0) != 0 && errno == ESRCH; });
  for (const int pid : pids_by_name()) {
    has_had_any_ = true;
    const auto [entry, is_new] = known_.try_emplace(pid, false);
    // A program makes its buffer only with its first record.
    if (!entry->second) entry->second = attach_buffers(pid);
    if (!is_new || !is_from_outside_) continue;
    output.between_drains([&sources = sources_, &recording = recording_, pid] {
      try {
        sources.attach({pid, std::nullopt, /*is_optional=*/false}, recording);
      } catch (const Error& error) {
        if (sources::is_running(pid)) base::say(failure_text(pid, error));
      }
    });
  }
  try {
    apply_settings();
  } catch (const Error& error) {
    base::say(error.what());
  }
}

void Targets::report_if_none() const {
  if (!has_had_any_)
    recorder_.report_missing(fmt::format("no process was named '{}'", wanted_.names));
}

bool Targets::have_ended() const {
  return wanted_.names.empty() && !recorder_.has_live_process() && !sources_.has_live_process();
}

}  // namespace lookback::recorder
