// Drains buffers: those of a command and its descendants, or those it attaches to. It copies what
// is new in each ring, gives the room back to the writers, and hands the copy to a TraceOutput.
// Writers may be waiting for it, so it reads no symbols and writes to no terminal.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "buffer/attachment.hpp"
#include "buffer/control_file.hpp"
#include "buffer/followed_process.hpp"
#include "recorder/trace_output.hpp"

namespace lookback::recorder {

// Destroying it lets every writer go.
class Recorder {
 public:
  explicit Recorder(ring::Mode mode) : mode_(mode) {}

  // Returns the path to put in a command's LOOKBACK_CONTROL.
  const std::filesystem::path& await_births(ring::Bytes rules);

  // Takes the buffers of one process, which are open for writing. Throws Error if another has them.
  // Returns false if this already has them.
  bool attach(const buffer::Buffers& buffers);

  // Gives a process in another pid namespace the ids that tracers of this namespace see.
  void translate_ids() { translates_ids_ = true; }
  // Whether a buffer of the process with this pid was found.
  [[nodiscard]] bool has_found(int pid) const { return pids_.contains(pid); }
  // A sentence for the summary, about records that are missing and not counted as lost.
  void report_missing(std::string sentence) { problems_.add(std::move(sentence)); }

  // What is added to CLOCK_MONOTONIC in this recording. Until this is called, the first attach()
  // decides.
  ring::Nanos fix_epoch_offset() {
    is_epoch_fixed_ = true;
    return epoch_offset_;
  }
  [[nodiscard]] Time now() const { return Time(ring::read_clock() + epoch_offset_); }

  // Drains what is ready, then sleeps until there is more, but at most for `most`.
  void step(TraceOutput& output, ring::Nanos most = kLongestSleep);

  // Ends step()'s sleep. Safe on any thread and in a signal handler.
  void wake();

  // Drains everything, lets go, and finishes the output.
  void finish(TraceOutput& output);
  // From now on no writer waits for this recorder.
  void let_go();

  [[nodiscard]] bool has_live_process() const;

 private:
  static constexpr ring::Nanos kLongestSleep = std::chrono::milliseconds(50);

  struct Drained {
    Drained(const std::shared_ptr<buffer::Buffer>& buffer, buffer::Attachment::Kind how,
            ring::Nanos epoch_offset, bool translates_ids);
    void drain(TraceOutput& output, bool has_ended);
    bool has_new_type_with_addresses();

    buffer::Attachment attachment;
    buffer::Attachment::Kind kind;
    std::shared_ptr<Decoding> decoding;
    std::optional<OuterIds> ids;
    std::uint32_t types_seen = 0;
    std::vector<ring::TypeId> unread_types;  // seen while they were still being added
    bool is_in_charge = false;
    ring::Nanos seen_alive{};
    std::optional<buffer::PresentWaits> last_waits;  // from before the last drain
    bool is_done = false;
  };

  struct Visited {
    explicit Visited(const buffer::Buffers& buffers) : process(buffers, buffer::Access::write) {}

    buffer::FollowedProcess process;
    std::size_t attached = 0;  // of its buffers
    bool is_running = true;
  };

  void attach_new_buffers(Visited& visited);
  void replace_removed_control();
  void find_newborns();
  void drain_all(TraceOutput& output, bool thoroughly);
  void retire(Drained& drained, TraceOutput& output);
  void flush(TraceOutput& output);

  ring::Mode mode_;
  ring::Nanos epoch_offset_ = ring::read_clock(CLOCK_REALTIME) - ring::read_clock();
  bool is_epoch_fixed_ = false;
  ring::Link own_link_{};
  std::atomic<ring::Link*> wake_link_{&own_link_};
  std::atomic<bool> was_woken_{false};
  // The last is in use. The others were removed, but older processes still have them mapped.
  std::list<buffer::ControlFile> controls_;
  std::vector<std::byte> rules_;
  std::uint32_t births_seen_ = 0;
  std::set<std::filesystem::path> files_seen_;
  std::list<Visited> visited_;
  std::list<Drained> buffers_;
  std::set<std::uint64_t> processes_;
  std::set<int> pids_;
  bool translates_ids_ = false;
  ring::Nanos last_thorough_{};
  ring::Nanos last_flush_{};
  ring::Nanos blocked_{};  // in the buffers that are retired
  buffer::Damage problems_;
};

}  // namespace lookback::recorder
