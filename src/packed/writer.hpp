// Writes a packed file. Records are collected on the caller's thread, and a full block is put into
// columns, compressed and written on another, if there is a CPU to spare.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>

#include "base/descriptor.hpp"
#include "base/worker.hpp"
#include "packed/outliner.hpp"
#include "stream/trace_sink.hpp"

namespace lookback::packed {

struct WriterOptions {
  bool force = false;  // to replace a packed file, unless that is still being written
  // The machine that the records are from: this one unless given, and empty for unknown.
  std::optional<std::string> host{};
  // More would pack a little better, and no longer fit a CPU's cache while they are decoded.
  std::size_t block_records = std::size_t{1} << 15;
};

// A failure to write is thrown by a later call, and leaves a file of whole blocks.
class Writer final : public stream::TraceSink {
 public:
  // "-" is standard output. Throws Error.
  explicit Writer(const std::filesystem::path& path, const WriterOptions& options = {});
  // Without finish(), it flushes what it can and leaves the file unfinished.
  ~Writer() override;

  void write(const Record& record) override;
  void write_run(const model::Run& run) override;
  void note_fate(std::uint32_t pid, const stream::Fate& fate) override;
  void flush() override;
  void finish() override;
  // Flushes, adds a note of how far the caller has got, and waits until the disk has it all.
  void sync(std::string bookmark);
  [[nodiscard]] std::uint64_t bytes_written() const override { return size_; }

 private:
  struct Filling {
    std::unique_ptr<BlockEncoder> block = std::make_unique<BlockEncoder>();
    Time last{};
  };

  BlockEncoder& block_for(Time first, Time last);
  void seal(Filling& filling, bool is_full);
  void wait_for_packing();
  void pack(const BlockEncoder& block);
  void append_about();
  void append_bookmark();
  void append(const Section& section);
  void append(ByteView bytes);

  std::string name_;
  bool is_own_file_;
  base::Descriptor file_;
  std::size_t block_records_;
  std::string host_;
  std::uint64_t file_id_;
  Filling usual_;
  // A wait's begin may come hours late, and would make its block overlap all those in between.
  Filling late_;
  Time latest_ = Time::min();
  stream::Fates fates_;
  stream::Fates changed_fates_;
  std::optional<std::string> bookmark_;
  bool is_finished_ = false;

  // The task that packs has these to itself.
  Outliner outliner_{block_records_};
  Body index_;
  std::uint64_t last_offset_ = 0;
  std::atomic<std::uint64_t> size_{0};
  std::exception_ptr failure_;
  std::unique_ptr<BlockEncoder> packed_ = std::make_unique<BlockEncoder>();
  Body body_;
  base::Worker worker_;  // last, so that its task ends first
};

}  // namespace lookback::packed
