// Drains buffers into a sink: those of a command and its descendants, or those it attaches to.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "capture/attachment.hpp"
#include "capture/control_file.hpp"
#include "capture/feed.hpp"
#include "capture/followed_process.hpp"
#include "capture/lane_decoder.hpp"

namespace lookback::capture {

// Destroying it lets every writer go.
class Recorder {
 public:
  explicit Recorder(ring::Mode mode) : mode_(mode) {}

  // Returns the path to put in a command's LOOKBACK_CONTROL.
  const std::filesystem::path& await_births(ring::Bytes rules);

  // Takes the buffers of one process, which are open for writing. Throws Error if another has them.
  // Returns false if this already has them.
  bool attach(const Buffers& buffers);

  void add(std::unique_ptr<Feed> feed) { feeds_.push_back(std::move(feed)); }

  // What is added to CLOCK_MONOTONIC in this recording. It is fixed by the first attach().
  [[nodiscard]] ring::Nanos epoch_offset() const { return epoch_offset_; }

  // Drains what is ready, then sleeps until there is more, but at most for `most`.
  void step(Sink& sink, ring::Nanos most = kLongestSleep);

  // Ends step()'s sleep. Safe on any thread and in a signal handler.
  void wake();

  // Drains everything, and lets go. It does not finish the sink.
  void finish(Sink& sink);

  [[nodiscard]] bool has_live_process() const;
  [[nodiscard]] std::size_t process_count() const { return processes_.size(); }
  [[nodiscard]] ring::Nanos blocked() const;
  // One sentence for each thing that kept records out of the trace, other than counted losses.
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  static constexpr ring::Nanos kLongestSleep = std::chrono::milliseconds(50);

  struct Drained {
    Drained(const std::shared_ptr<Buffer>& buffer, Attachment::Kind how, ring::Nanos epoch_offset);
    void drain(Sink& sink, bool has_ended);

    Attachment attachment;
    Attachment::Kind kind;
    Provenance provenance;
    std::map<std::uint64_t, LaneDecoder> decoders{};
    bool is_in_charge = false;
    bool is_done = false;
  };

  struct Visited {
    explicit Visited(const Buffers& buffers) : process(buffers, Access::write) {}

    FollowedProcess process;
    std::size_t attached = 0;  // of its buffers
    bool is_running = true;
  };

  void attach_new_buffers(Visited& visited);
  void find_newborns();
  void drain_all(Sink& sink, bool thoroughly);
  void retire(Drained& drained);
  void flush(Sink& sink);

  ring::Mode mode_;
  ring::Nanos epoch_offset_ = ring::read_clock(CLOCK_REALTIME) - ring::read_clock();
  ring::Link own_link_{};
  std::atomic<ring::Link*> wake_link_{&own_link_};
  std::atomic<bool> was_woken_{false};
  std::optional<ControlFile> control_;
  std::uint32_t births_seen_ = 0;
  std::set<std::filesystem::path> files_seen_;
  std::list<Visited> visited_;
  std::list<Drained> buffers_;
  std::vector<std::unique_ptr<Feed>> feeds_;
  std::set<std::uint64_t> processes_;
  ring::Nanos last_thorough_{};
  ring::Nanos last_flush_{};
  ring::Nanos blocked_before_{};  // in buffers that are gone
  Damage problems_;
};

}  // namespace lookback::capture
