// Breakpoints in a program's files, which the kernel sets and takes away, and the values that it
// fetches at each hit.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/perf/kernel_tracer.hpp"
#include "sources/probes/probed_file.hpp"

namespace lookback::sources {

struct ProbeValue {
  std::string place;  // in the kernel's syntax: "%di", "+8(%sp)" or "\\5"
  Field field;        // of a text, `place` has the pointer
  int shift = 0;      // the bits below it, for a register such as %ah
};

struct ProbeSite {
  ProbedFile* file;
  std::uint64_t address;  // as the file was linked
  std::uint64_t semaphore = 0;
  std::vector<ProbeValue> values{};
  std::string label{};  // for messages
  bool opens_span = false;
};

// One hit. It lasts for the call that it is passed to.
class ProbeHit {
 public:
  ProbeHit(const ProbeSite& site, const TraceFormat& format, ByteView raw)
      : site_(site), format_(format), raw_(raw) {}

  [[nodiscard]] std::uint64_t number(std::size_t value) const;
  // Appends the values from `first` to before `end`, as a record has them. False if a text is cut.
  bool append_values(std::size_t first, std::size_t end, base::ByteBuffer& fields) const;

 private:
  const ProbeSite& site_;
  const TraceFormat& format_;
  ByteView raw_;
};

// The probes of one data source.
class Uprobes : public Tap {
 public:
  // Throws Error if the kernel won't allow any.
  explicit Uprobes(Recording& recording);

  // Sets the probes of those files in the target. Throws Error.
  void follow(const Target& target, const std::vector<ProbedFile*>& files);
  void take(const PerfMessage& message, Sink& sink) final;
  void observe(const PerfMessage& message, Sink& sink) override;

 protected:
  // Before its file is first followed. Returns its number, which counts from 0.
  std::size_t add_site(ProbeSite site);
  [[nodiscard]] Tasks& tasks() const { return tracer_.tasks(); }

  virtual void on_hit(const ThreadMoment& at, std::size_t site, const ProbeHit& hit,
                      Sink& sink) = 0;
  // Hits of any thread may be missing.
  virtual void on_hits_lost() {}

 private:
  struct Site {
    ProbeSite site;
    bool is_defined = false;
    std::uint64_t hits = 0;  // since `counted_since`
    std::int64_t counted_since = 0;
  };
  struct Event {
    const ProbedFile* file;
    bool opens_span;
    std::uint16_t id;
  };

  void define_new_sites();
  void count_hit(Site& site, std::int64_t time);

  KernelTracer& tracer_;
  std::deque<Site> sites_;
  std::vector<Event> events_;
  std::unordered_map<std::uint16_t, TraceFormat> formats_;  // by id
  std::set<std::string> said_to_be_hot_;
  // These are for kernels before 6.12.
  std::vector<base::Descriptor> not_inherited_;
  std::set<std::uint32_t> safe_parents_;
  bool has_warned_of_forks_ = false;
};

// Whether --probe and --usdt can work here.
DoctorLine examine_uprobes();

}  // namespace lookback::sources
