#include "recorder/active_sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "sources/perf/exec_stop.hpp"
#include "sources/perf/system.hpp"

namespace lookback::recorder {

using sources::Needs;

ActiveSources::ActiveSources(std::vector<std::unique_ptr<sources::DataSource>> declared,
                             bool has_command) {
  for (auto& source : declared) {
    const std::optional<Needs> needs = source->check(has_command);
    if (!needs) continue;
    if (const std::string* other = option_with(&Needs::ptrace);
        other != nullptr && needs->ptrace && has_command) {
      throw UsageError(
          fmt::format("{} doesn't go with {}, since both may need ptrace", needs->option, *other));
    }
    active_.push_back({std::move(source), *needs});
  }
}

const std::string* ActiveSources::option_with(bool Needs::*need) const {
  const auto found =
      std::ranges::find(active_, true, [&](const Active& one) { return one.needs.*need; });
  return found != active_.end() ? &found->needs.option : nullptr;
}

void ActiveSources::join(sources::Recording& recording) {
  for (const Active& active : active_) active.source->join(recording);
}

void ActiveSources::start_on(const Child& child, bool is_loaded, sources::Recording& recording) {
  for (const auto& [source, needs] : active_) {
    if (needs.loaded_program == is_loaded)
      source->start({child.pid(), child.path(), /*is_optional=*/true}, recording);
  }
}

void ActiveSources::start_early(const Child& child, sources::Recording& recording) {
  join(recording);
  start_on(child, /*is_loaded=*/false, recording);
}

void ActiveSources::release(Child& child, sources::Recording& recording) {
  if (option_with(&Needs::loaded_program) == nullptr) return child.release();
  const sources::ExecStop stop(child.pid());
  child.release();
  try {
    if (stop.wait()) start_on(child, /*is_loaded=*/true, recording);
  } catch (const Error&) {
    child.send(SIGKILL);
    throw;
  }
}

void ActiveSources::attach(const sources::Target& target, sources::Recording& recording) {
  for (const Active& active : active_) {
    if (active.source->start(target, recording)) attached_.insert(target.pid);
  }
}

bool ActiveSources::has_live_process() const {
  return std::ranges::any_of(attached_, sources::is_running);
}

}  // namespace lookback::recorder
