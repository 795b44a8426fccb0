#pragma once

namespace lookback::sources {

// Stops a child just after its next exec: its program is mapped, and has run no instruction.
class ExecStop {
 public:
  // Throws Error if ptrace is not allowed.
  explicit ExecStop(int pid);
  ExecStop(const ExecStop&) = delete;
  ExecStop& operator=(const ExecStop&) = delete;
  // Lets it go on, untraced.
  ~ExecStop();

  // False if it ended instead. It is then left for its parent to reap.
  [[nodiscard]] bool wait() const;

 private:
  int pid_;
};

}  // namespace lookback::sources
