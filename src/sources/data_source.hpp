// The one interface between the recorder and each source of records beside a program's own call
// sites: samples, lock waits, branches and so on. To add a source, implement DataSource in a folder
// here, and name it in all_sources.hpp.
//
// The recorder makes every source and lets it declare its options. Those that check() finds to be
// asked for go through these steps, and the others are dropped:
//
//   prepare -> join -> start (for each target) -> drain (often) and pass (each record) ->
//   finish -> summarise
//
// A source can work from inside the program, with rules and preloaded libraries, or trace it from
// outside, or both. drain(), pass() and finish() run on the recorder's worker thread, where they
// may be slow: see base/worker.hpp. No two calls ever overlap.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <typeindex>
#include <vector>

#include <lookback/record.hpp>

#include "base/options.hpp"
#include "buffer/control.hpp"
#include "stream/fate.hpp"
#include "symbols/module.hpp"

namespace lookback::sources {

// How a source works, with the options that it was given.
struct Needs {
  std::string option{};         // what asked for it, for messages
  bool from_outside = false;    // it is started on a pid, which needs no buffer
  bool ptrace = false;          // on a command, for which only one source can have it
  bool loaded_program = false;  // it starts on a command just after its exec, not just before
  bool every_record = false;    // pass() is called
};

// What the target is set up with. Only a command can be given variables and preloads.
struct Setup {
  buffer::RuleList rules;
  std::vector<std::string> variables;  // "NAME=VALUE"
  std::vector<std::filesystem::path> preloads;
};

// What the sources of one recording share. It outlives them.
class Recording {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    while (!parts_.empty()) parts_.pop_back();
  }

  // The one object of this type, which is made from the recording when it is first asked for.
  template <class Part>
  Part& shared() {
    for (const auto& [type, part] : parts_) {
      if (type == typeid(Part)) return *static_cast<Part*>(part.get());
    }
    const auto part = std::make_shared<Part>(*this);
    parts_.emplace_back(typeid(Part), part);
    return *part;
  }

  symbols::Modules modules;
  Duration epoch_offset{};     // a record's time is CLOCK_MONOTONIC plus this
  std::function<void()> wake;  // has drain() called soon; safe on any thread
  stream::Fates commands;      // of the processes that the kernel has told of

 private:
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> parts_;
};

struct Target {
  int pid;
  std::optional<std::string> program;  // of a command, which is held at its exec
  bool is_optional;                    // the recording is of use even if this source fails on it
};

struct RecordingSummary {
  std::string lines;            // each starts with a newline
  std::size_t processes = 0;    // the most that any one source saw
  std::string next_step;        // the verb that shows the trace best; the first source's stays
  std::string advice_if_empty;  // said if nothing at all was recorded
};

// A line of `lookback doctor`.
struct DoctorLine {
  const char* subject;
  const char* state;  // "ok", "limited" or "no"
  std::string fact;
  std::string advice{};
};

class DataSource {
 public:
  DataSource() = default;
  DataSource(const DataSource&) = delete;
  DataSource& operator=(const DataSource&) = delete;
  // Leaves the targets running, untraced.
  virtual ~DataSource() = default;

  virtual void declare(base::Parser& parser) = 0;
  // Returns nothing if the options don't ask for this source. Throws UsageError.
  virtual std::optional<Needs> check(bool has_command) = 0;
  // Its rules come after those of the user's --enable and --filter.
  virtual void prepare(Setup& /*setup*/) const {}
  // Sets up what it needs for any target. Throws Error.
  virtual void join(Recording& /*recording*/) {}
  // Returns whether it now traces the target from outside. Throws Error. A process that starts
  // during the recording may be a further target.
  virtual bool start(const Target& /*target*/, Recording& /*recording*/) { return false; }

  // Writes what is ready. It is called about every 50 ms, and soon after Recording::wake.
  virtual void drain(Sink& /*sink*/) {}
  // Sees a record on its way to the trace, and returns it or one to write in its place.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the caller holds the record.
  virtual const Record& pass(const Record& record) { return record; }
  // Writes the begins that it holds back until their ends, for a snapshot. It still holds them.
  virtual void show_unfinished(Sink& /*sink*/) {}
  // Stops, and writes the rest.
  virtual void finish(Sink& /*sink*/) {}
  virtual void summarise(RecordingSummary& summary) const = 0;

  // What this machine allows the source, whatever the options. It traces nothing.
  [[nodiscard]] virtual std::vector<DoctorLine> examine_machine() const { return {}; }
};

}  // namespace lookback::sources
