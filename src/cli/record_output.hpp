// Where `record` writes, and what it tells the user meanwhile and afterwards.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>

#include "capture/recorder.hpp"
#include "capture/tally.hpp"
#include "cli/command.hpp"
#include "cli/record_tracers.hpp"
#include "ctf/rotation.hpp"

namespace lookback::cli {

struct RecordOutputOptions {
  void declare(Parser& parser);
  // Throws UsageError.
  [[nodiscard]] ctf::Rotation rotation() const;

  Option folder;
  Option rotate;
  Option keep;
  bool force = false;
};

class RecordOutput {
 public:
  RecordOutput(const RecordOutputOptions& options, RecordTracers& tracers);

  [[nodiscard]] Sink& sink() { return tally_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] Duration elapsed() const { return std::chrono::steady_clock::now() - start_; }

  // Call it as often as you like.
  void update_progress();

  // Drains the rest, finishes the trace and says what it holds.
  void finish(capture::Recorder& recorder);

 private:
  std::unique_ptr<Sink> open(const RecordOutputOptions& options);

  const RecordTracers& tracers_;
  std::filesystem::path folder_;
  std::function<std::uint64_t()> bytes_written_;
  const ctf::RotatingWriter* pieces_ = nullptr;
  std::unique_ptr<Sink> writer_;
  capture::Tally tally_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Duration last_progress_{};
};

}  // namespace lookback::cli
