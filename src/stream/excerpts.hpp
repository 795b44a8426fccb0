// A trace's records around some periods, kept in memory, so that they can be read many times.
//
// Inside the periods, the state tracker finds the same as in the whole trace. For that, an excerpt
// also has whatever reaches into them: both edges of each span that is open in one, the latest
// switches and headers, and all losses and lock waits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "stream/period.hpp"
#include "stream/trace.hpp"

namespace lookback::stream {

class Excerpts final : public Trace {
 public:
  // Past this, a source is not kept, and each reading goes to the source again.
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
  // Of the headers that a thread has sent, those that its later waits may be for.
  static constexpr std::size_t kLatestCalls = 8;

  // For a period of this length.
  static Duration time_read_for(Duration length);

  explicit Excerpts(const std::vector<Period>& periods, std::size_t max_bytes = kMaxBytes);
  ~Excerpts() override;

  // Reads one source of `whole`, which must outlast this.
  void add(const Trace& whole, std::uint32_t source);
  void remove(std::uint32_t source);

  [[nodiscard]] const Periods& periods() const { return periods_; }
  [[nodiscard]] std::unique_ptr<BatchSource> read(const Part& part) const override;

 private:
  struct Excerpt;
  class Taker;
  class Reading;

  Periods periods_;
  Periods with_tails_;  // evidence about a period is written for some time after it
  std::size_t room_;
  std::map<std::uint32_t, std::unique_ptr<Excerpt>> excerpts_;
};

}  // namespace lookback::stream
