// Writes a CTF 1.8 trace folder. See docs/trace-format.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <lookback/record.hpp>

#include "stream/batch.hpp"
#include "stream/trace_sink.hpp"

namespace lookback::ctf {

struct WriterOptions {
  // A packet ends at the first record that takes it past this size.
  std::size_t packet_size = std::size_t{64} << 10;
  // How many writers can have a packet of their own at once. Others share mixed packets.
  std::size_t thread_files = 64;
  // How many bytes of records are sorted at a time for mixed packets.
  std::size_t sort_size = std::size_t{4} << 20;
  // The machine that the records are from: this one unless given, and empty for unknown.
  std::optional<std::string> host{};
};

// When a write to disk fails, it throws Error, leaves an unfinished trace of whole packets, and
// throws the same from every later flush() and finish().
class TraceWriter final : public stream::TraceSink {
 public:
  // `folder` exists and holds no trace: see prepare_output(). It is locked until finish().
  explicit TraceWriter(std::filesystem::path folder, const WriterOptions& options = {});
  // Without finish(), flushes what it can and leaves the trace unfinished.
  ~TraceWriter() override;

  void write(const Record& record) override;
  void write_run(const model::Run& run) override;
  void note_fate(std::uint32_t pid, const stream::Fate& fate) override {
    stream::update(fates_[pid], fate);
  }
  void flush() override;
  void finish() override;

  // The size of all files of the trace. What is not yet flushed is not in it.
  [[nodiscard]] std::uint64_t bytes_written() const override;
  // About the size of the events taken so far, flushed or not.
  [[nodiscard]] std::uint64_t bytes_taken() const { return bytes_taken_; }

 private:
  class Streams;
  std::unique_ptr<Streams> streams_;
  std::uint64_t bytes_taken_ = 0;
  stream::Fates fates_;
};

}  // namespace lookback::ctf
