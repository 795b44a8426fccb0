// Follows threads from branch to branch with ptrace.
//
//   free --(the function is entered)--> running to the next branch <--> stepping over it
//                                          |                  ^
//                                          v                  |
//                                  in a system call, or on the way into a signal handler
//
// A straight line is run at full speed, to a breakpoint in a debug register. So the result doesn't
// depend on PTRACE_SINGLEBLOCK, which many virtual machines turn into single steps without a word.
#pragma once

#include <map>
#include <memory>

#include "sources/branches/branch_stream.hpp"
#include "sources/branches/mapped_code.hpp"
#include "sources/branches/restartable.hpp"
#include "sources/branches/step_log.hpp"
#include "sources/branches/tracee.hpp"

#if defined(__x86_64__)
namespace lookback::sources {

// It waits for any child, so it needs a process of its own.
class Stepper {
 public:
  // Throws Error.
  Stepper(const BranchRequest& request, StepLog& log);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  // Lets every thread go, with no breakpoint and no trap on its way.
  ~Stepper();

  // Deals with one stopped thread. False if there is none.
  bool take_stop();
  void set_running(bool running);
  [[nodiscard]] bool has_ended() const { return threads_.empty(); }
  void note_if_never_entered();

 private:
  enum class Motion : std::uint8_t { unplanned, free, to_branch, step, in_call, to_handler };

  struct Process {
    int pid = 0;
    MappedCode code{};
    RestartableSequences sequences{};
  };

  struct SignalStack {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  struct Thread {
    [[nodiscard]] StepLog::Thread ids() const { return {process->pid, tracee.tid()}; }

    Tracee tracee;
    std::shared_ptr<Process> process;
    Motion motion = Motion::unplanned;
    Instruction last{};             // what it is stepping over, or where it was interrupted
    std::uint64_t entry_stack = 0;  // inside the function: the stack pointer at its entry
    SignalStack signal_stack{};     // while a handler runs there, above that
    std::int64_t call_time = 0;
    std::uint64_t times_asleep = 0;
    bool is_named = false;
  };

  void seize();
  void handle(int tid, int status);
  void on_event(Thread& thread, int event, int signal);
  void on_birth(Thread& parent, int event);
  void on_exec(int tid);
  void on_system_call(Thread& thread, const Registers& registers);
  void on_signal(Thread& thread, const Registers& registers, int signal);
  void on_breakpoint(Thread& thread, const Registers& registers);
  void on_fault(Thread& thread, const Registers& registers);
  void forget(int tid);
  void let_go(int tid, int status);

  [[nodiscard]] bool is_followed(const Thread& thread) const;
  [[nodiscard]] static bool is_own_trap(const Thread& thread, int code);
  static void leave_if_outside(Thread& thread, const Registers& registers);
  void go_on(Thread& thread, const Registers& registers, int signal = 0);
  bool break_after_sequence(Thread& thread, const Registers& registers, std::uint64_t line_end);
  void set_free(Thread& thread, int signal);
  static void move(Thread& thread, Motion motion, int signal = 0);

  void log_branch(Thread& thread, const PerfBranch& branch);
  void read_mappings(Thread& thread);

  BranchRequest request_;
  StepLog& log_;
  CodeReader code_reader_;
  std::map<int, Thread> threads_;
  std::map<int, int> early_;  // the first stops of threads whose parent has yet to tell of them
  bool is_running_ = false;
  bool awaits_exec_;
  bool was_entered_ = false;
};

}  // namespace lookback::sources
#endif
