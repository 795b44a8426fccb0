// The state of recording in this process, and how it is set up.
#pragma once

#include <atomic>
#include <cstdint>

#include "ring/catalog.hpp"
#include "ring/outliers.hpp"
#include "ring/own_lane.hpp"
#include "ring/timeline.hpp"
#include "runtime/buffer_file.hpp"
#include "runtime/configuration.hpp"

namespace lookback::runtime {

// A thread's own lane in each channel. Seat n has lane n in all of them.
struct Seat {
  lookback_v1_cursor cursors[ring::kMaxChannels + 1];  // the first is never opened
  ring::OwnLane lanes[ring::kMaxChannels];
  std::uint32_t number;
};

// In the order in which a new thread prefers them.
enum class SeatState : std::uint8_t {
  fresh,
  parked,   // its last thread wrote little: the next carries on in the same sub-buffer
  vacated,  // its last thread wrote much: leaving it alone keeps that thread's losses its own
  taken,
};

struct OpenIds;

// How slow the spans of one type have lately been. See outliers.cpp.
struct Pace {
  std::atomic<ring::Nanos> peak;
  std::atomic<ring::Nanos> peak_time;
  std::atomic<ring::Nanos> credit_time;
};

// A fork wipes it to zeros, which closes every cursor and sends the child to set up its own.
struct Process {
  // All the seats take a megabyte, which mlockall() would pin in a program with few threads.
  static constexpr std::uint32_t kFirstSeats = 16;
  static constexpr std::size_t kLaterSeatsSize = (ring::kOwnLanes - kFirstSeats) * sizeof(Seat);

  // The profile library sets up before main(), which may yet call lookback_start() with options of
  // its own. So the buffer is provisional until the program uses it, and can be replaced till then.
  enum class Stage : std::uint32_t { wiped, elected, provisional, announced };

  [[nodiscard]] ring::Header& header() const noexcept { return buffer.header(); }
  [[nodiscard]] ring::Profile& profile() const noexcept { return header().profile; }
  [[nodiscard]] ring::Catalog catalog() const noexcept {
    return ring::Catalog(header(), &catalog_windows);
  }

  // Maps the later seats if it is the first of them. Returns null if there is no memory.
  Seat* seat(std::uint32_t number) noexcept;

  std::atomic<Stage> stage;
  std::uint32_t pid;
  std::uint32_t channel_count;
  const std::uint32_t* switches;
  const Configuration* configuration;
  std::atomic<bool> is_reading_modules;
  std::atomic<ring::EntryOffset> code_modules[31];  // a cache; see code_modules.hpp
  ring::Timeline timeline;
  std::atomic<SeatState> seat_states[ring::kOwnLanes];
  std::atomic<std::uint32_t> seat_tids[ring::kOwnLanes];
  ring::Ring rings[ring::kMaxChannels];
  BufferFile buffer;
  mutable ring::CatalogWindows catalog_windows;
  ring::ProfileArea area;
  std::atomic<std::uint32_t> evidence_type;  // its id + 1
  std::atomic<std::uint32_t> parts_told;     // to the profile library
  std::atomic<OpenIds*> open_ids;
  Pace paces[256];
  std::atomic<Seat*> later_seats;
  Seat first_seats[kFirstSeats];
};

extern std::atomic<Process*> the_process;

// Null if this process has not set up.
inline Process* existing_process() noexcept {
  Process* const process = the_process.load();
  return process != nullptr && process->stage.load() != Process::Stage::wiped ? process : nullptr;
}

enum class Asker : std::uint8_t { program, profile_library };

Process* set_up(Asker asker = Asker::program) noexcept;

// Sets up if need be. Null if recording is off, or impossible.
inline Process* current_process() noexcept {
  Process* const process = the_process.load(std::memory_order_acquire);
  if (process != nullptr &&
      process->stage.load(std::memory_order_acquire) == Process::Stage::announced) [[likely]] {
    return process;
  }
  return set_up();
}

}  // namespace lookback::runtime
