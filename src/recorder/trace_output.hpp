// Everything that happens to records after they are copied out of the rings: decoding, the data
// sources, the trace's files, and what the user is told of them. It all runs as tasks of a Worker.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>

#include "base/worker.hpp"
#include "buffer/lane_decoder.hpp"
#include "buffer/present.hpp"
#include "ctf/rotation.hpp"
#include "recorder/active_sources.hpp"
#include "recorder/held_evidence.hpp"
#include "recorder/namespaces.hpp"
#include "stream/tally.hpp"

namespace lookback::recorder {

struct TraceOptions {
  std::optional<std::filesystem::path> folder;  // named by the date and time, if there is none
  bool force = false;
  bool is_packed = false;
  std::optional<ctf::Rotation> rotation;
  HeldEvidence* held = nullptr;  // gets the records in place of a trace
};

// What it takes to decode one buffer. Once it is made, only the worker uses it.
struct Decoding {
  Decoding(std::shared_ptr<buffer::Buffer> of, ring::Nanos epoch_offset)
      : buffer(std::move(of)), provenance(*buffer, epoch_offset) {}

  std::shared_ptr<buffer::Buffer> buffer;
  buffer::Provenance provenance;
  std::map<std::uint64_t, buffer::LaneDecoder> lanes;
  std::optional<IdTranslator> ids;
};

// What the draining thread knows at the end.
struct DrainSummary {
  std::size_t processes;
  Duration blocked;
  buffer::Damage problems;  // what kept records out of the trace, other than counted losses
};

// A failure to write is thrown by the call that caused it, or by a later one.
class TraceOutput {
 public:
  TraceOutput(const TraceOptions& options, const ActiveSources& sources,
              const sources::Recording& recording);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] Duration elapsed() const { return std::chrono::steady_clock::now() - start_; }

  // Call it before writing a piece whose records may need symbols.
  void expect_slow_work() { worker_.start_thread(); }
  // The piece's bytes need last only for the call.
  void write(const std::shared_ptr<Decoding>& decoding, const Piece& piece);
  // The buffer's later records get this pid, and these thread ids as well as earlier ones.
  void translate(const std::shared_ptr<Decoding>& decoding, int pid, ThreadIds threads);
  void drain_sources();
  // For other work on the sources.
  void between_drains(std::function<void()> task) { worker_.post(std::move(task)); }
  void write(const std::shared_ptr<Decoding>& decoding, buffer::PresentWaits waits);
  void note_fate(std::uint32_t pid, stream::Fate fate);
  // The parent of a process learns of its signal, also where the process itself could not tell.
  void note_signals(std::map<int, int> by_pid);
  // Puts all that came before on disk, and only then removes these buffer files.
  void flush(std::vector<std::filesystem::path> spent, Time now);
  // Finishes the sources and the trace, and says what it holds.
  void finish(DrainSummary drained);
  // After finish().
  [[nodiscard]] bool is_empty() const { return tally_->events() == 0; }

 private:
  void decode(Decoding& decoding, const Piece& piece);
  [[nodiscard]] Sink& sink_for(Decoding& decoding);
  void keep_fate(std::uint32_t pid, const stream::Fate& fate);
  void advance_held(Time time);
  [[nodiscard]] std::string finish_fates();

  const ActiveSources& sources_;
  const sources::Recording& recording_;
  std::filesystem::path folder_;
  HeldEvidence* held_;
  std::unique_ptr<stream::TraceSink> trace_;     // null if the records are held
  const ctf::RotatingWriter* pieces_ = nullptr;  // the same, if it is rotated
  Duration flush_period_;
  Duration flushed_at_{};
  std::unique_ptr<Sink> through_sources_;
  std::optional<stream::Tally> tally_;  // where records go in
  buffer::Damage damage_;               // found by decoding
  std::uint64_t untranslated_ = 0;
  stream::Fates unexplained_;  // of the processes that did not exit
  std::map<int, int> signals_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<bool> is_drain_queued_{false};
  base::Worker worker_;  // last, so that its tasks end first
};

}  // namespace lookback::recorder
