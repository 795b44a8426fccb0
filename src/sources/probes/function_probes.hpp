// Makes spans of the hits at functions' entries and exits.
//
// A call is known by where its return address is, which pairs an exit with its entry through
// recursion and fibers. An exception or a longjmp passes no exit, so there are also probes where
// those start and arrive: the calls between the two stack pointers end there.
#pragma once

#include <unordered_map>
#include <vector>

#include "sources/probes/parameters.hpp"

namespace lookback::sources {

class FunctionProbes final : public Uprobes {
 public:
  using Uprobes::Uprobes;

  // Returns false, and does nothing, if that function is probed already in another way.
  bool add_function(ProbedFile& file, const std::string& name, const FunctionCode& code,
                    const EntryValues& values);
  // Adds those of the runtime's functions for throwing and jumping that the file has, once.
  void add_leaps(ProbedFile& file);

  void observe(const PerfMessage& message, Sink& sink) override;

  [[nodiscard]] std::size_t functions() const { return functions_.size(); }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

 private:
  enum class Left : std::uint8_t { by_return, by_tail_call, by_exception, by_longjmp, by_exec };
  enum class Role : std::uint8_t { entry, exit, entry_and_exit, leap_start, leap_end };

  struct Function {
    const EventType* begin;
    const EventType* returned;
    const EventType* left;  // in another way
    bool loops_to_entry;
  };
  struct Site {
    Role role;
    std::size_t function = 0;
    Left left = Left::by_return;
    std::int64_t to_return_address = 0;  // from the first value, which is a register
    std::size_t result_place = 0;
  };
  struct Ending {
    const EventType* type;
    std::string fields;
    bool is_whole;
  };
  struct Call {
    std::size_t function;
    std::uint64_t return_address_at;
    std::uint32_t number;
    std::int64_t since;
    std::optional<Ending> ending;  // while it waits for the end of a call inside it
  };
  struct Thread {
    std::vector<Call> open{};
    std::uint32_t count = 0;
    std::vector<std::uint64_t> leap_starts{};  // the stack pointers of those that have not arrived
  };

  void add(ProbeSite site, const Site& role);
  void on_hit(const ThreadMoment& at, std::size_t number, const ProbeHit& hit, Sink& sink) override;
  void on_hits_lost() override;
  void enter(const ThreadMoment& at, const Site& site, const ProbeHit& hit, std::uint64_t slot,
             Sink& sink);
  void leave(const ThreadMoment& at, const Site& site, const ProbeHit& hit, std::uint64_t slot,
             Sink& sink);
  void end_call(const ThreadMoment& at, const Call& call, Left left, Sink& sink);
  void end_calls(const ThreadMoment& at, std::uint64_t from, std::uint64_t to, Left left,
                 Sink& sink);

  std::vector<Function> functions_;
  std::vector<Site> sites_;  // by the site's number
  std::map<std::pair<const ProbedFile*, std::uint64_t>, std::size_t> entries_;  // their functions
  std::set<const ProbedFile*> searched_for_leaps_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  base::ByteBuffer fields_;
  std::uint64_t calls_ = 0;
};

}  // namespace lookback::sources
