// A program that records exactly as told, built with test points. Commands come from standard
// input, one a line. Each is answered with "done|stalled RETURNED ...",
// where RETURNED counts the calls that have returned.
//
//   write THREAD COUNT SIZE   nest THREAD SIZE   reserve THREAD SIZE   commit THREAD   exit THREAD
//   trap POINT SKIP stall|nest   arms a test point for thread 0
//   race                         makes thread 0's next lease come too late
//   resume                       lets thread 0 go on
//   reached                      lists the points that thread 0 has passed
//   crowd THREADS COUNT SIZE     all at once, from threads numbered from 1000
//   want SUB_BUFFERS             a shrink that leaves all the work to the writers
//   starve                       no more memory is to be had
//   clog                         a consumer in block mode that never drains
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

#include <lookback/lookback.hpp>

#include "pattern.hpp"
#include "runtime/process.hpp"

namespace lookback::testing {
namespace {

std::atomic<std::uint64_t> returned;
std::atomic<bool> is_starved;

// Guards all that the main thread and the workers share.
std::mutex mutex;
std::condition_variable changed;
bool is_stalled = false;

template <class Change>
void change(Change&& apply) {
  const std::lock_guard lock(mutex);
  apply();
  changed.notify_all();
}

template <class Condition>
void await(Condition&& condition) {
  std::unique_lock lock(mutex);
  changed.wait(lock, condition);
}

void write_record(std::uint32_t writer, std::uint32_t number, std::size_t size) {
  LOOKBACK_EVENT("record", "writer", writer, "number", number, "text",
                 pattern(writer, number, size));
  returned.fetch_add(1, std::memory_order_relaxed);
}

lookback_event* in_place_event() {
  static lookback_event* const event = [] {
    const auto field = [](const char* key, std::uint32_t type) {
      return lookback_field{sizeof(lookback_field), key, type, 0, nullptr, nullptr, 0, 0};
    };
    const lookback_field fields[] = {field("writer", LOOKBACK_TYPE_U32),
                                     field("number", LOOKBACK_TYPE_U32),
                                     field("text", LOOKBACK_TYPE_TEXT)};
    lookback_definition definition{};
    definition.struct_size = sizeof definition;
    definition.name = "record";
    definition.level = LOOKBACK_LEVEL_INFO;
    definition.fields = fields;
    definition.field_count = std::size(fields);
    lookback_event* defined = nullptr;
    lookback_define(&definition, &defined);
    return defined;
  }();
  return event;
}

// What a thread has written. It outlives the thread.
struct Writer {
  void write(std::size_t size) { write_record(id, written++, size); }
  void write_nested(std::size_t size) { write_record(id + kNested, nested++, size); }

  void reserve(std::size_t size) {
    lookback_slot slots[] = {{}, {}, {nullptr, size}};
    const std::uint32_t writer = id + kInPlace;
    const std::uint32_t number = reserved++;
    lookback_reservation reservation{};
    if (lookback_reserve(in_place_event(), slots, std::size(slots), &reservation) != 1) {
      ++returned;
      return;
    }
    open.emplace_back([=]() mutable {
      std::memcpy(slots[0].data, &writer, sizeof writer);
      std::memcpy(slots[1].data, &number, sizeof number);
      pattern(writer, number, size).copy(static_cast<char*>(slots[2].data), slots[2].size);
      lookback_commit(&reservation);
      ++returned;
    });
  }

  void commit() {
    for (const auto& finish : std::exchange(open, {})) finish();
  }

  std::uint32_t id = 0;
  std::uint32_t written = 0;
  std::uint32_t nested = 0;
  std::uint32_t reserved = 0;
  std::vector<std::function<void()>> open;
  std::set<std::string> reached;
  // Each is called at every test point until it returns true.
  std::vector<std::function<bool(std::string_view)>> traps;
};

thread_local Writer* this_writer = nullptr;

class Worker {
 public:
  explicit Worker(Writer& writer) : thread_([this, &writer] { serve(writer); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    change([&] { is_dismissed_ = true; });
    thread_.join();
  }

  // These return false if the job has stalled.
  bool run(std::function<void()> job) {
    change([&] { job_ = std::move(job); });
    return wait();
  }
  bool wait() {
    bool done = false;
    await([&] { return (done = job_ == nullptr) || (may_stall && is_stalled); });
    return done;
  }

  bool may_stall = false;

 private:
  void serve(Writer& writer) {
    for (;;) {
      bool has_job = false;
      await([&] { return (has_job = job_ != nullptr) || is_dismissed_; });
      if (!has_job) return;
      this_writer = &writer;
      job_();
      this_writer = nullptr;
      change([&] { job_ = nullptr; });
    }
  }

  std::function<void()> job_;
  bool is_dismissed_ = false;
  std::thread thread_;
};

ring::Ring& the_ring() { return runtime::current_process()->rings[0]; }

// The threads wait for each other, so that all of them are alive at once.
void run_crowd(std::uint32_t threads, std::uint32_t count, std::size_t size) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, threads);
  std::vector<std::jthread> crowd;
  for (std::uint32_t writer = 1000; writer < 1000 + threads; ++writer) {
    crowd.emplace_back([=, &barrier] {
      pthread_barrier_wait(&barrier);
      for (std::uint32_t number = 0; number < count; ++number) write_record(writer, number, size);
      pthread_barrier_wait(&barrier);
    });
  }
}

class Puppet {
 public:
  void obey(const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    bool done = true;
    std::string more;
    if (verb == "trap") {
      set_trap(words);
    } else if (verb == "reached") {
      for (const std::string& point : writers_[0].reached) more += ' ' + point;
    } else {
      std::uint32_t numbers[3] = {};
      words >> numbers[0] >> numbers[1] >> numbers[2];
      done = act(verb, numbers[0], numbers[1], numbers[2]);
    }
    std::cout << (done ? "done " : "stalled ") << returned << more << std::endl;
  }

 private:
  bool act(const std::string& verb, std::uint32_t first, std::uint32_t second,
           std::uint32_t third) {
    if (verb == "write") {
      return worker(first).run([=] {
        for (std::uint32_t count = 0; count < second; ++count) this_writer->write(third);
      });
    }
    if (verb == "nest") return worker(first).run([=] { write_around_another(second); });
    if (verb == "reserve") return worker(first).run([=] { this_writer->reserve(second); });
    if (verb == "commit") return worker(first).run([] { this_writer->commit(); });
    if (verb == "resume") {
      change([] { is_stalled = false; });
      return worker(0).wait();
    }
    if (verb == "exit") {
      workers_.erase(first);
      writers_[first].open.clear();
    } else if (verb == "race") {
      writers_[0].traps.emplace_back(overtake_lease);
    } else if (verb == "crowd") {
      run_crowd(first, second, third);
    } else if (verb == "want") {
      the_ring().channel().wanted = first;
    } else if (verb == "starve") {
      is_starved = true;
    } else if (verb == "clog") {
      ring::Link& link = runtime::current_process()->header().link;
      link.mode = ring::Mode::block;
      link.holder = static_cast<std::uint32_t>(getpid());
    } else {
      std::abort();
    }
    return true;
  }

  // The inner record comes in the middle of the outer one, or after it if that is dropped.
  static void write_around_another(std::size_t size) {
    this_writer->traps.emplace_back([=](std::string_view point) {
      if (!point.ends_with(".written") && point != "drop.timed") return false;
      this_writer->write_nested(size);
      return true;
    });
    this_writer->write(size);
  }

  // A nested writer opens the shared lane first, and a shrink leaves room for only two own lanes.
  static bool overtake_lease(std::string_view point) {
    if (point != "lease.prepared") return false;
    this_writer->write_nested(10);
    if (the_ring().own_lane_quota() != 0) the_ring().channel().wanted = ring::kMinSubBuffers;
    return true;
  }

  void set_trap(std::istream& words) {
    std::string wanted;
    int skip = 0;
    std::string action;
    words >> wanted >> skip >> action;
    writers_[0].traps.emplace_back([=](std::string_view point) mutable {
      if (point != wanted || skip-- != 0) return false;
      if (action == "nest") {
        // It stands for a signal handler, and so can't run while the library sets up.
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
        if (sigismember(&blocked, SIGALRM) == 1) return true;
        // Enough to go through several sub-buffers.
        for (int count = 0; count < 50; ++count) this_writer->write_nested(200);
      } else {
        change([] { is_stalled = true; });
        await([] { return !is_stalled; });
      }
      return true;
    });
  }

  Worker& worker(std::uint32_t id) {
    std::unique_ptr<Worker>& found = workers_[id];
    if (found == nullptr) {
      writers_[id].id = id;
      found = std::make_unique<Worker>(writers_[id]);
      found->may_stall = id == 0;
    }
    return *found;
  }

  std::map<std::uint32_t, Writer> writers_;
  std::map<std::uint32_t, std::unique_ptr<Worker>> workers_;
};

}  // namespace
}  // namespace lookback::testing

void lookback_test_point(const char* name) {
  static thread_local bool is_busy = false;
  lookback::testing::Writer* const writer = lookback::testing::this_writer;
  if (writer == nullptr || is_busy) return;
  is_busy = true;
  writer->reached.emplace(name);
  std::erase_if(writer->traps, [name](auto& trap) { return trap(name); });
  is_busy = false;
}

// Takes the place of the C library's, as a full tmpfs would answer.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int madvise(void* start, std::size_t size, int advice) noexcept {
  if (advice == lookback::ring::kPopulateWrite && lookback::testing::is_starved) {
    errno = EFAULT;
    return -1;
  }
  return static_cast<int>(syscall(SYS_madvise, start, size, advice));
}

int main() {
  lookback::testing::Puppet puppet;
  for (std::string line; std::getline(std::cin, line);) puppet.obey(line);
}
