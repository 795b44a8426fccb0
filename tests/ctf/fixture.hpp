// A scratch folder, and ways to fill and read it.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ctf/folder.hpp"
#include "ctf/reader.hpp"
#include "ctf/writer.hpp"
#include "model/samples.hpp"
#include "stream/merge.hpp"

namespace lookback::samples {

namespace fs = std::filesystem;

inline std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// Writes in place: some file systems flush a file that is cut to nothing and written again.
inline void put_contents(const fs::path& path, const std::string& text) {
  if (!fs::exists(path)) std::ofstream{path}.close();
  std::fstream(path, std::ios::binary | std::ios::in | std::ios::out) << text;
  fs::resize_file(path, text.size());
}

inline Samples in_time_order(Samples samples) {
  std::stable_sort(samples.begin(), samples.end(), [](const Sample& a, const Sample& b) {
    return stream::comes_before(a.record(), b.record());
  });
  return samples;
}

inline Sample tick(std::uint64_t number) {
  static const EventType* const type =
      event("tick", Payload().number("a", 0U).number("b", 0UL)).type;
  const Payload values = Payload().number("a", static_cast<unsigned>(number)).number("b", ~number);
  return {.type = type,
          .time = kMorning + 10 * static_cast<std::int64_t>(number),
          .seq = number,
          .fields = values.bytes};
}

inline Samples ticks(std::uint64_t count) {
  Samples samples;
  samples.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) samples.push_back(tick(i));
  return samples;
}

// Gives every record the same Origin object, as sources do.
inline void write_to(Sink& sink, const Samples& samples, std::size_t flush_every = 0) {
  Origin origin;
  std::size_t count = 0;
  for (const Sample& sample : samples) {
    origin = sample.origin;
    Record record = sample.record();
    record.origin = &origin;
    sink.write(record);
    if (flush_every != 0 && ++count % flush_every == 0) sink.flush();
  }
}

struct Babeltrace {
  int status = -1;
  std::vector<std::string> lines;
  std::string warnings;
};

class Trace : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "lookback-ctf-XXXXXX";
    ASSERT_NE(::mkdtemp(name.data()), nullptr);
    scratch_ = name;
    folder_ = scratch_ / "trace";
    ctf::prepare_output(folder_, false);
  }
  void TearDown() override { fs::remove_all(scratch_); }

  void write(const Samples& samples, const ctf::WriterOptions& options = {},
             std::size_t flush_every = 0) {
    ctf::prepare_output(folder_, true);
    ctf::TraceWriter writer(folder_, options);
    write_to(writer, samples, flush_every);
    writer.finish();
  }

  // Expects no damage.
  static Samples read(const fs::path& folder) {
    const auto source = ctf::open_trace(folder);
    Samples all = read_all(*source);
    EXPECT_THAT(source->damage(), testing::IsEmpty());
    return all;
  }
  [[nodiscard]] Samples read() const { return read(folder_); }

  [[nodiscard]] Babeltrace babeltrace() const {
    Babeltrace result;
    const std::string command =
        "cd '" + scratch_.string() + "' && babeltrace2 --clock-cycles --no-delta trace >out 2>err";
    result.status = std::system(command.c_str());
    std::istringstream out(contents_of(scratch_ / "out"));
    for (std::string line; std::getline(out, line);) result.lines.push_back(line);
    result.warnings = contents_of(scratch_ / "err");
    return result;
  }

  // Expects no warning.
  [[nodiscard]] std::vector<std::string> babeltrace_lines() const {
    Babeltrace result = babeltrace();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.warnings, "");
    return std::move(result.lines);
  }

  [[nodiscard]] std::size_t stream_file_count() const { return ctf::names_in(folder_).size() - 2; }

  fs::path scratch_;
  fs::path folder_;
};

}  // namespace lookback::samples
