// Copies an outlier's records and evidence out of the rings, into a cell that the caller has taken.
//
// Any sub-buffer but the thread's own lease may be reused meanwhile. So each copy is checked
// afterwards, as a reader's is, and taken back if it was overtaken. What matters most is copied
// first, since the cell may be too small for all of it.
#pragma once

#include "ring/copy.hpp"
#include "runtime/outliers.hpp"

namespace lookback::runtime {

class CellWriter {
 public:
  CellWriter(Process& process, std::uint32_t index) noexcept
      : process_(process), cell_(process.area.cell(index)), bytes_(process.area.bytes_of(index)) {}

  [[nodiscard]] std::uint32_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_cut() const noexcept { return is_cut_; }

  // The fragments of a cell that nobody else may change.
  void add_cell(std::uint32_t index) noexcept;
  // One record of an own lane. Returns false if it is gone.
  bool add_alone(const Step& step, const ring::Owner& owner) noexcept;
  // The thread's records from the begin to the end, or as many as fit of the last of them.
  void add_records(const Trail& trail, const Candidate& candidate) noexcept;
  // That of the thread in the outlier's time, and that of the threads that it waited for.
  void add_evidence(const ring::Outlier& outlier, std::uint32_t beginner) noexcept;

 private:
  std::byte* begin_fragment(const ring::Sighting& seen, std::uint32_t channel,
                            std::uint32_t records_before, std::size_t size) noexcept;
  bool add_own_run(const ring::Sighting& seen, const Step& first, ring::Fill from,
                   std::uint32_t until, const ring::Owner& owner) noexcept;
  bool add_own_since(const Step& first, const Step& last, const ring::Owner& owner) noexcept;
  template <class Wants>
  void add_shared(std::uint32_t channel, ring::Nanos from, Wants wants) noexcept;
  template <class Wants>
  void add_shared_from(const ring::Sighting& seen, std::uint32_t channel, ring::Nanos from,
                       Wants& wants) noexcept;

  Process& process_;
  ring::Cell& cell_;
  std::byte* bytes_;
  std::uint32_t size_ = 0;
  std::uint32_t limit_ = ring::kCellSize;
  bool is_cut_ = false;
};

}  // namespace lookback::runtime
