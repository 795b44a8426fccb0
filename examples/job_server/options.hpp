#pragma once

#include <cstdint>
#include <optional>
#include <span>

struct Options {
  std::uint64_t rate = 5000;  // jobs a second; 0 is as fast as the workers take them
  std::uint64_t jobs = 0;     // 0 is no limit
  double seconds = 0;         // 0 is no limit
  unsigned threads = 4;
  std::uint32_t items = 100;  // a usual job has fewer
};

inline constexpr const char* kUsage =
    "usage: job_server [options]\n"
    "  --rate N            jobs a second, or 0 for as many as possible (5000)\n"
    "  --threads N         workers, 1 to 1024 (4)\n"
    "  --items N           a usual job has fewer items than this, 1 to 100 (100)\n"
    "  --jobs N            stop after N jobs\n"
    "  --duration SECONDS  stop after this long\n"
    "With neither limit it runs until it is killed.\n";

// Says what is wrong on standard error, and gives nothing, if the arguments make no sense.
std::optional<Options> parse_options(std::span<char*> arguments);
