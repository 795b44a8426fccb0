// The kernel's list of tracepoints and their layouts, and the probes that are added to it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"

namespace lookback::sources {

// Appends the low `size` bytes, which are at most 8.
inline void put_number(base::ByteBuffer& fields, std::uint64_t number, std::size_t size) {
  std::byte* const start = fields.room(sizeof number);
  base::store(start, number);
  fields.commit(start + size);
}

struct TraceField {
  enum class Is : std::uint8_t { number, pointer, text, array };

  // These give 0 or nothing for a record that is too short.
  [[nodiscard]] std::uint64_t number_in(ByteView raw, std::size_t element = 0) const;
  [[nodiscard]] ByteView bytes_in(ByteView raw) const;
  [[nodiscard]] std::string_view text_in(ByteView raw) const;

  std::string name;
  Is is = Is::number;
  std::size_t offset = 0;
  std::size_t size = 0;
  std::size_t element_size = 0;
  bool is_signed = false;
  bool is_elsewhere = false;  // the field only says where the value is
  bool is_relative = false;   // to its own end
};

struct TraceFormat {
  // Every tracepoint starts with these.
  static std::uint16_t id_in(ByteView raw);
  static std::uint32_t kernel_tid_in(ByteView raw);  // as the outermost pid namespace numbers it
  enum class Context : std::uint8_t { thread, soft_interrupt, interrupt };
  static Context context_in(ByteView raw);

  // Throws Error if this kernel's tracepoint lacks it.
  [[nodiscard]] const TraceField& field(std::string_view key) const;

  std::string name;  // "sched:sched_switch"
  std::uint16_t id = 0;
  std::vector<TraceField> fields{};
};

class Tracefs {
 public:
  // Where it is not mounted, this makes a mount that no other process sees. Throws Error.
  Tracefs();
  Tracefs(const Tracefs&) = delete;
  Tracefs& operator=(const Tracefs&) = delete;
  // Removes its probes, whose perf events must have been closed.
  ~Tracefs();

  // Each is "system:event".
  [[nodiscard]] std::vector<std::string> tracepoints() const;
  [[nodiscard]] TraceFormat format_of(const std::string& name) const;

  // Throws Error unless probes can be added. It also removes those of recorders that were killed.
  void prepare_probes();
  // Makes one tracepoint of places in files that have the same arguments. Each is as the kernel
  // takes it: "PATH:OFFSET NAME=FETCH:TYPE...".
  TraceFormat add_probes(const std::vector<std::string>& places);

 private:
  [[nodiscard]] std::string path_of(std::string_view file) const;
  // Returns the error number, or 0.
  int command(const std::string& line) const;

  base::Descriptor root_;
  base::Descriptor probe_list_;
  std::string group_;
  std::vector<std::string> added_;
};

}  // namespace lookback::sources
