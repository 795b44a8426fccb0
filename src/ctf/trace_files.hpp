#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "ctf/event_class.hpp"
#include "ctf/files.hpp"
#include "ctf/layout.hpp"
#include "stream/batch.hpp"

namespace lookback::ctf {

// The files and event classes of a trace that is being written.
class TraceFiles {
 public:
  // Locks `folder` and makes it an empty, unfinished trace.
  TraceFiles(std::filesystem::path folder, std::string_view host);

  [[nodiscard]] std::uint64_t trace_id() const { return trace_id_; }
  [[nodiscard]] std::uint64_t bytes_written() const;

  // A new class is on disk when this returns, and so before any packet that uses it.
  [[gnu::always_inline]] const EventClass& class_for(const EventType& type, StreamClass stream,
                                                     bool truncated) {
    const std::size_t index = type.index;
    if (index < by_type_.size()) [[likely]] {
      if (const EventClass* known = by_type_[index][variant(stream, truncated)]) {
        return *known;
      }
    }
    return declare(type, stream, truncated);
  }

  StackTableWriter& stacks() { return stacks_; }

  AppendFile& add_stream_file(StreamClass stream);

  // Writes the manifest and unlocks the folder.
  void finish(stream::Fates fates);

 private:
  static std::size_t variant(StreamClass stream, bool truncated) {
    return 2 * static_cast<std::size_t>(stream) + (truncated ? 1 : 0);
  }
  const EventClass& declare(const EventType& type, StreamClass stream, bool truncated);

  std::filesystem::path folder_;
  base::Descriptor lock_;
  std::uint64_t trace_id_;
  AppendFile manifest_;
  AppendFile classes_file_;
  AppendFile metadata_;
  StackTableWriter stacks_;
  std::array<std::deque<AppendFile>, 2> stream_files_;  // by StreamClass
  std::deque<EventClass> classes_;
  std::vector<std::array<const EventClass*, 4>> by_type_;  // by EventType::index and variant()
};

}  // namespace lookback::ctf
