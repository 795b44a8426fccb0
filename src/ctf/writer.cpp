#include "ctf/writer.hpp"

#include <exception>

#include "base/host.hpp"
#include "ctf/mixed_streams.hpp"
#include "ctf/thread_streams.hpp"
#include "ctf/trace_files.hpp"

namespace lookback::ctf {

class TraceWriter::Streams {
 public:
  Streams(std::filesystem::path folder, const WriterOptions& options)
      : files_(std::move(folder), options.host.value_or(base::own_host())),
        threads_(files_, options),
        mixed_(files_, options) {}

  std::size_t write(const Record& record) {
    return guarded([&] {
      const std::size_t size = threads_.write(record);
      return size != 0 ? size : write_mixed(record);
    });
  }

  std::size_t write(const model::Run& run) {
    std::size_t size = 0;
    for (std::size_t next = 0; next < run.items.size();) {
      size += write(run.record(next++));
      size += guarded([&] { return threads_.write_more(run, next); });
    }
    return size;
  }

  void flush() {
    if (finished_) return;
    guarded([this] { write_all(); });
  }

  void finish(const stream::Fates& fates) {
    if (finished_) return;
    flush();
    guarded([&] { files_.finish(fates); });
    finished_ = true;
    refusal_ = std::make_exception_ptr(Error("the trace is finished, and takes no more records"));
  }

  [[nodiscard]] std::uint64_t bytes_written() const { return files_.bytes_written(); }

 private:
  // After one failure nothing more is written, since a hole in the trace would go unreported.
  template <typename Action>
  auto guarded(Action action) -> decltype(action()) {
    if (refusal_) [[unlikely]] {
      std::rethrow_exception(refusal_);
    }
    try {
      return action();
    } catch (...) {
      refusal_ = std::current_exception();
      throw;
    }
  }

  [[gnu::noinline]] std::size_t write_mixed(const Record& record) {
    const std::size_t size = mixed_.write(record);
    // Thread packets end too, so that writers that have gone quiet give up their files.
    if (mixed_.is_full()) write_all();
    return size;
  }

  void write_all() {
    threads_.flush();
    mixed_.flush();
  }

  TraceFiles files_;
  ThreadStreams threads_;
  MixedStreams mixed_;
  std::exception_ptr refusal_;
  bool finished_ = false;
};

TraceWriter::TraceWriter(std::filesystem::path folder, const WriterOptions& options)
    : streams_(std::make_unique<Streams>(std::move(folder), options)) {}

TraceWriter::~TraceWriter() {
  try {
    streams_->flush();
  } catch (const std::exception&) {
    // The trace stays marked as unfinished, which is all that a destructor can report.
  }
}

void TraceWriter::write(const Record& record) { bytes_taken_ += streams_->write(record); }
void TraceWriter::write_run(const model::Run& run) { bytes_taken_ += streams_->write(run); }
void TraceWriter::flush() { streams_->flush(); }
void TraceWriter::finish() { streams_->finish(fates_); }
std::uint64_t TraceWriter::bytes_written() const { return streams_->bytes_written(); }

}  // namespace lookback::ctf
