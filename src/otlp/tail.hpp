// `tail --format otlp`: sampling by what a span turned out to be, outside the program.
//
// A tree's inner spans end before the one that shows whether the tree is wanted. So each trace's
// records are held until the selection picks one of them, and from then on are passed on as they
// come. A trace is forgotten when its last span ends. One with an id of the program's may go on
// later, and so stays until its memory is needed.
#pragma once

#include <list>
#include <unordered_map>

#include "model/kept_record.hpp"
#include "otlp/batches.hpp"
#include "otlp/reading.hpp"
#include "reader/live_process.hpp"

namespace lookback::otlp {

class TailSampler {
 public:
  // The process and the settings must outlast this.
  TailSampler(reader::LiveProcess& process, const stream::Selection& selection,
              const Settings& settings)
      : TailSampler(process, selection, settings, *process.history()) {}

  // Takes what is new, and sends what is due. Returns how many records that was.
  std::size_t step();
  [[nodiscard]] bool at_end() const { return process_.at_end() || process_.now() > last_look_; }
  Sent finish();

 private:
  struct Item {
    Signal signal;
    model::KeptRecord record;
    Facts facts;
  };
  struct Tree {
    TraceId id;
    std::vector<Item> held{};
    std::vector<TraceId> inner{};
    std::size_t bytes = 0;
    bool is_picked = false;
    bool is_cut = false;
  };

  TailSampler(reader::LiveProcess& process, const stream::Selection& selection,
              const Settings& settings, const reader::OpenedTrace& history);

  void take(Seen& seen);
  Tree& tree_of(const TraceId& id);
  void forget(const TraceId& id);
  void add_bytes(Tree& tree, std::size_t bytes);
  void pick(const TraceId& id);
  void make_room();
  void pass_on_ready();

  reader::LiveProcess& process_;
  stream::TimeRange range_;
  Time last_look_;  // a writer may be late with a record from before the end of the range
  Batches batches_;
  Verdicts verdicts_;
  Reading reading_;
  std::list<Tree> trees_;  // the one that was quiet for longest first
  std::unordered_map<TraceId, std::list<Tree>::iterator, HashOfTrace> by_id_;
  std::size_t bytes_ = 0;
  std::uint64_t cut_trees_ = 0;
  std::vector<Item> ready_;  // picked, and waiting for their verdicts
  std::chrono::steady_clock::time_point due_;
};

}  // namespace lookback::otlp
