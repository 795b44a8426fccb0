// A profile in pprof's format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::output {

class PprofWriter {
 public:
  // Each stack has a count and a weight, such as "samples" and "cpu" in "nanoseconds".
  struct Measure {
    std::string count;
    std::string weight;
    std::string unit;
  };

  PprofWriter(const Measure& measure, const std::optional<Source::Extent>& extent);

  void add(const Stack& stack, std::uint64_t count, std::uint64_t weight, const Origin& origin,
           std::string_view source);

  // Writes all of it, compressed with gzip.
  void finish(int fd);

 private:
  std::uint64_t text(std::string_view text);
  std::pair<std::uint64_t, std::uint64_t> texts(std::string_view first, std::string_view second);
  std::uint64_t location(const std::vector<const Frame*>& frames);
  std::uint64_t function(const Frame& frame);
  std::uint64_t mapping(const Frame& frame);

  using Pair = std::pair<std::string_view, std::string_view>;  // from interned frames

  std::string profile_;
  std::string libraries_;  // their mappings go last, since pprof takes the first for the program
  std::unordered_map<std::string, std::uint64_t> texts_;
  std::map<std::vector<const Frame*>, std::uint64_t> locations_;
  std::map<Pair, std::uint64_t> functions_;
  std::map<Pair, std::uint64_t> mappings_;
};

}  // namespace lookback::output
