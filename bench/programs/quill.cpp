// Quill. Output that is kept goes to quill.log in the working folder.
#include <chrono>
#include <cstdint>
#include <string_view>

#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>
#include <quill/sinks/NullSink.h>

#include "harness.hpp"

namespace {

class Quill {
 public:
  explicit Quill(bench::Output output) {
    using quill::Frontend;
    const bool kept = output == bench::Output::kept;
    quill::BackendOptions options;
    // Quill advises a spare core for its back end. On any machine, the same is had by letting the
    // back end sleep through each timed batch and catch up in settle().
    if (!kept) options.sleep_duration = std::chrono::milliseconds(10);
    quill::Backend::start(options);
    logger_ = Frontend::create_or_get_logger(
        "bench",
        kept ? Frontend::create_or_get_sink<quill::FileSink>("quill.log")
             : Frontend::create_or_get_sink<quill::NullSink>("null"),
        // No more than the other tools keep.
        quill::PatternFormatterOptions("%(time) %(thread_id) %(message)"));
  }

  static void start_thread(unsigned /*number*/, unsigned /*threads*/) {
    quill::Frontend::preallocate();
  }

  [[gnu::always_inline]] void event(std::uint32_t a, std::uint64_t b) {
    LOG_INFO(logger_, "event {} {}", a, b);
  }
  [[gnu::always_inline]] void mixed(std::uint32_t a, std::uint64_t b, double c,
                                    std::string_view text) {
    LOG_INFO(logger_, "mixed {} {} {} {}", a, b, c, text);
  }
  [[gnu::always_inline]] void span(std::uint32_t a, std::uint64_t b) {
    LOG_INFO(logger_, "begin {} {}", a, b);
    LOG_INFO(logger_, "end");
  }
  [[gnu::always_inline]] void disabled(std::uint32_t a, std::uint64_t b) {
    LOG_DEBUG(logger_, "disabled {} {}", a, b);
  }

  void settle() { logger_->flush_log(); }

 private:
  quill::Logger* logger_;
};

}  // namespace

int main(int argc, char** argv) { return bench::run<Quill>(argc, argv); }
