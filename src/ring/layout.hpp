// The buffer file, format version 1. Everything in src/ring needs only libc.
//
//   0      +-------------------------+
//          | Header, Channel x 15    |  who owns it, the recorder's link, each ring's state
//   12K    | buckets                 |  hash chains through the catalog
//   16K    | rules x 2               |  what the command has switched; one half is current
//   64K    | switches, by type id    |  read by call sites
//   320K   | directory, by type id   |  offsets into the catalog
//   576K   | catalog                 |  append-only: event types and plans
//   8768K  +-------------------------+
//          | Lane x 512              |  these three for each channel; growing one appends an
//          | Descriptor x n          |  extent, which is more descriptors and sub-buffers
//          | sub-buffer x n          |
//          +-------------------------+
//          | outlier cells           |  only with the profile library; see outliers.hpp
//          | the first thread slots  |  likewise; see thread_slots.hpp
//          +-------------------------+
//          | rescue slots            |  for each channel with own lanes; see rescue.hpp
//          +-------------------------+
//          | the later thread slots  |
//          +-------------------------+
//
// The file is sparse. Touching a hole can raise SIGBUS, so a writer backs each part with memory
// before it publishes the count or state that leads anyone there.
//
// A sub-buffer's life. Each lease starts a new generation:
//
//   unused --> preparing --> leased --> full --> full and drained
//     ^         |     ^                  |              |
//     |         v     +---- overwrite ---+--------------+
//     +----- retired      (by a shrink, or for lack of memory)
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <lookback/detail/contract.h>

namespace lookback::ring {

using Nanos = std::chrono::nanoseconds;  // of CLOCK_MONOTONIC, unless said otherwise
enum class Ticks : std::uint64_t {};
enum class TypeId : std::uint16_t {};
enum class EntryOffset : std::uint32_t { none = 0 };  // from the start of the catalog

using Word32 = std::atomic<std::uint32_t>;
using Word64 = std::atomic<std::uint64_t>;

inline constexpr std::uint64_t kMagic = 0x4B43'4142'4B4F'4F4C;  // "LOOKBACK"
// Version 2 adds Tag::standing. A buffer has version 1 until it holds one, so that older readers
// take all the buffers that they can.
inline constexpr std::uint32_t kFirstVersion = 1;
inline constexpr std::uint32_t kVersion = 2;

constexpr bool is_known_version(std::uint32_t version) noexcept {
  return version >= kFirstVersion && version <= kVersion;
}

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kLargestPage = 64 * kKiB;

inline constexpr std::uint32_t kMaxChannels = 15;
inline constexpr std::uint32_t kMaxTypes = 0xF000;
inline constexpr std::uint32_t kSharedLanes = 64;  // lanes 0 to 63; the own lanes follow
inline constexpr std::uint32_t kOwnLanes = 448;
inline constexpr std::uint32_t kLanes = kSharedLanes + kOwnLanes;
inline constexpr std::uint32_t kMaxExtents = 24;
inline constexpr std::uint32_t kMaxAppContexts = 16;
inline constexpr std::uint32_t kMinSubBuffers = 4;
inline constexpr std::uint32_t kMaxSubBuffers = 1U << 24;
inline constexpr std::uint32_t kMinSubBufferSize = 4 * kKiB;
inline constexpr std::uint32_t kMaxSubBufferSize = 4 * kMiB;
inline constexpr std::uint32_t kMinRescueSlots = 1024;
inline constexpr std::uint32_t kMaxRescueSlots = 32768;
inline constexpr std::uint32_t kRescueSlotSize = kKiB;
inline constexpr std::uint32_t kMaxSuspends = 32;

// The start of /proc/self/cmdline, and then zeros. All zeros from an older library, and in a copy.
inline constexpr std::uint64_t kCommandOffset = 10 * kKiB;
inline constexpr std::uint64_t kCommandSize = 2 * kKiB;
inline constexpr std::uint64_t kBucketsOffset = 12 * kKiB;
inline constexpr std::uint32_t kBuckets = 1024;
inline constexpr std::uint64_t kRulesOffset = 16 * kKiB;
inline constexpr std::uint64_t kRulesSize = 24 * kKiB;
inline constexpr std::uint64_t kSwitchesOffset = 64 * kKiB;
inline constexpr std::uint64_t kDirectoryOffset = 320 * kKiB;
inline constexpr std::uint64_t kCatalogOffset = 576 * kKiB;
inline constexpr std::uint64_t kCatalogSize = 8 * kMiB;
inline constexpr std::uint64_t kChannelsOffset = kCatalogOffset + kCatalogSize;

// Open-file-description locks, each on one byte of the file.
enum class Lock : std::uint8_t { alive = 0, consumer = 1, control = 2 };

enum class Mode : std::uint32_t { overwrite, discard, block };
enum class LanePolicy : std::uint32_t { own, cpu, global };
enum class Keep : std::uint32_t { failure, crash, always };
enum class Cause : std::uint8_t { full, no_memory, too_big, too_deep, no_type };

// How writers reach the one consumer.
struct Link {
  Word32 holder;  // a robust futex: the kernel clears the thread id when the consumer dies
  Word32 doorbell;
  Word32 sleeping;
  std::atomic<Mode> mode;  // in force while the link is held
};

struct alignas(64) Channel {
  char name[32];
  std::uint64_t lanes_offset;
  std::uint32_t sub_buffer_size;
  std::uint32_t first_count;  // extent 0 has this many sub-buffers; each later one doubles the sum
  Mode mode;
  LanePolicy lane_policy;
  Nanos timeout;  // of a blocked writer; 0 is none

  std::uint32_t watershed;  // per cent
  Word32 max_field;
  Word32 count;           // of descriptors that are backed
  Word32 wanted;          // sub-buffers; 0 stops the channel
  Word32 usable;          // sub-buffers that are not retired
  Word32 own_lanes_used;  // the most that were ever in use
  Word32 starved;         // a sub-buffer was retired for lack of memory
  Word32 prefaulted;      // sub-buffers below this index need no backing before their first lease
  Word64 exhausted;       // `epoch` + 1 at which a search last found nothing

  alignas(64) Word64 next;  // leases so far << 32 | where the next search starts
  Word32 held;              // sub-buffers being prepared or leased
  Word32 filled;            // sub-buffers released so far
  Word32 filled_seen;       // `filled` when the consumer last looked
  Word32 epoch;             // a futex that changes when a sub-buffer comes free
  Word32 waiters;
  Word64 blocked_ns;

  alignas(64) Word64 extents[kMaxExtents];  // file offsets
  std::uint64_t rescue_offset;
  std::uint32_t rescue_slots;  // a power of two, or 0 if there are none
  Word32 rescue_in_use;        // their table is backed
  std::byte reserved[112];
};

struct ThreadName {
  bool operator==(const ThreadName& other) const noexcept {
    return __builtin_memcmp(text, other.text, sizeof text) == 0;
  }

  char text[16];
};

// Says which thread writes an own lane from here on.
struct Owner {
  std::uint64_t origin;  // the lane's stored + dropped records, less those the thread has written
  std::uint32_t tid;
  ThreadName name;
  std::uint32_t earlier;  // records that the thread wrote before it took the lane
};

// A lane has two loss counters: the records that it stored and the records that it dropped. Each
// sub-buffer starts with the values of both, from which a reader works out what it has missed.
struct alignas(64) Lane {
  Word64 stored;  // before the current sub-buffer
  Word64 dropped;
  std::atomic<Nanos> drops_since;  // the latest run of drops
  std::atomic<Nanos> drops_until;
  Word64 head;      // shared lanes: a Head. Own lanes: the leased index + 1, or 0
  Word32 previous;  // own lanes: the index + 1 that was leased before
  std::atomic<Cause> drop_cause;
  Word64 cleared_stored;  // watermarks: a new reader starts here
  Word64 cleared_dropped;

  Word64 owner_version;  // odd while `owner` changes
  Word64 owner[sizeof(Owner) / 8];
  Word64 dropped_told;  // the value of `dropped` in the latest Opening
  std::atomic<Nanos> cleared_until;
};

enum class Phase : std::uint8_t { unused, preparing, leased, full, retired };

//   63            8     4       3..0
//  | generation    | drained | phase |
struct State {
  static constexpr std::uint64_t kDrained = 16;

  [[nodiscard]] constexpr Phase phase() const { return static_cast<Phase>(bits & 15); }
  [[nodiscard]] constexpr bool drained() const { return (bits & kDrained) != 0; }
  [[nodiscard]] constexpr std::uint64_t generation() const { return bits >> 8; }
  [[nodiscard]] constexpr bool holds_records() const {
    return phase() == Phase::leased || phase() == Phase::full;
  }

  [[nodiscard]] constexpr State with(Phase to) const {
    return {generation() << 8 | static_cast<std::uint64_t>(to)};
  }
  [[nodiscard]] constexpr State as_drained() const { return {bits | kDrained}; }
  [[nodiscard]] constexpr State renewed() const { return State{bits + 256}.with(Phase::preparing); }

  std::uint64_t bits;
};

// How full a sub-buffer is, as records << 32 | bytes. One store publishes both counts.
struct Fill {
  [[nodiscard]] constexpr std::uint32_t records() const {
    return static_cast<std::uint32_t>(bits >> 32);
  }
  [[nodiscard]] constexpr std::uint32_t bytes() const { return static_cast<std::uint32_t>(bits); }
  [[nodiscard]] constexpr Fill plus(std::uint64_t more_records, std::uint64_t more_bytes) const {
    return {bits + (more_records << 32) + more_bytes};
  }

  std::uint64_t bits;
};

struct alignas(64) Descriptor {
  std::atomic<State> state;
  std::atomic<Fill> fill;  // own lanes: what is committed. Shared lanes: a hint of what is reserved
  Word64 first_seq;
  Word32 lane;
  Word32 released_at;      // the channel's count of leases
  Word32 unfinished;       // shared lanes: the first record still open when it was closed, or 0
  Word32 records;          // shared lanes: the count, set once it is full
  std::uint64_t checksum;  // set only in a saved copy
};

// Identifies a buffer and its process. It is written once, before Header::ready is set.
struct Identity {
  std::uint64_t nonce;    // tells this buffer from every other
  std::uint64_t process;  // tells processes with one pid apart; the same after exec
  std::uint64_t pid_namespace;
  std::uint64_t address;  // of the header in its process, to find it in a core file
  Nanos created;
  Nanos epoch_offset;  // CLOCK_REALTIME less CLOCK_MONOTONIC
  std::uint32_t pid;
  Keep keep;
  std::uint32_t channel_count;
  std::uint32_t counter_clock;  // 1 if time comes from the CPU's counter
  char name[64];
  char host[64];
  char control[64];  // the control file of the `record` above the process
};

// See wall_clock.hpp. It is all zeros if the library that made the buffer doesn't keep it.
struct WallClock {
  struct Suspend {
    std::atomic<Nanos> end;
    std::atomic<Nanos> length;
  };

  std::atomic<Nanos> epoch_offset;  // as in Identity, but when the process last recorded
  std::atomic<Nanos> slept;         // CLOCK_BOOTTIME less CLOCK_MONOTONIC, likewise
  Word32 suspend_count;
  Suspend suspends[kMaxSuspends];  // the latest
};

// What a process noted about an end that was no call of exit().
enum class Ending : std::uint32_t { unknown, success, failure, crash };

// The parts of profiling, each of which can be switched alone.
enum class Part : std::uint8_t { usage, waits, samples, crash, outliers };
inline constexpr unsigned kParts = 5;

constexpr std::uint32_t bit_of(Part part) noexcept { return 1U << static_cast<unsigned>(part); }

// Why a part has switched itself off.
enum class Obstacle : std::uint8_t {
  none,
  seccomp,      // a filter forbids a system call that it needs
  refused,      // the kernel refused such a call
  old_kernel,   // a timer's signal could interrupt the program's system calls
  old_libc,     // there is no safe way to find unwind tables
  sanitizer,    // ThreadSanitizer or MemorySanitizer can't be interrupted
  loaded_late,  // libc comes before the library, whose wrappers are therefore not called
  small_stack,  // only on some threads, whose alternate signal stack is unfit
  signal_taken,
};

// It is all zeros if the library that made the buffer can't profile.
struct Profile {
  [[nodiscard]] bool is_on(Part part) const noexcept {
    return (on.load(std::memory_order_relaxed) & bit_of(part)) != 0;
  }
  // Whether the edges of spans go through the library.
  [[nodiscard]] bool follows_spans() const noexcept {
    return (on.load(std::memory_order_relaxed) &
            (bit_of(Part::usage) | bit_of(Part::waits) | bit_of(Part::outliers))) != 0;
  }

  Word32 on;                // a bit for each part
  std::uint32_t threshold;  // in nanoseconds
  std::uint16_t sample_rate;
  std::uint8_t available;  // the parts that the process's libraries have
  std::uint8_t channel;    // for the evidence; 0 if it has none of its own
  std::atomic<Obstacle> obstacles[kParts];
  std::atomic<std::uint8_t> fatal_signal;
  std::atomic<std::uint8_t> immediate_status;  // given to _exit()
  std::uint8_t reserved;
  std::uint32_t cell_count;
  Word32 slots_used;  // the most thread slots that were ever in use
  Word32 threads_left_out;
  std::uint64_t cells_offset;
  std::uint64_t later_slots_offset;
};

struct Header {
  std::uint64_t magic;
  std::uint32_t version;
  Word32 ready;  // threads may race to set up: only the winner's buffer ever gets here
  Identity identity;

  Word32 exited;  // 256 | the exit status
  Word32 consumer_pid;
  std::uint32_t is_copy;      // made by lookback::snapshot; its sub-buffers have checksums
  std::uint32_t checksum;     // in a copy: of the header and the lanes
  Word64 size;                // of the file
  std::atomic<Nanos> active;  // at most a second before the latest record
  Word32 has_callers_times;   // if set, a lane's records may be out of time order
  std::atomic<Ending> ending;

  alignas(64) Link link;
  Profile profile;

  alignas(64) Word32 types;  // ids given out
  Word32 types_backed;
  Word32 catalog_used;
  Word32 catalog_backed;
  Word32 settings_version;  // changes with anything that a switch depends on
  Word32 rules_version;     // its low bit is the current half
  Word32 rules_size[2];
  std::atomic<EntryOffset> app_contexts[kMaxAppContexts];
  WallClock wall_clock;

  alignas(1024) Channel channels[kMaxChannels];
};

static_assert(Word64::is_always_lock_free && std::atomic<State>::is_always_lock_free);
static_assert(sizeof(Identity) == 256 && sizeof(Owner) == 32 && sizeof(Link) == 16);
static_assert(offsetof(Header, version) == 8 && offsetof(Header, identity) == 16);
static_assert(offsetof(Header, exited) == 272 && offsetof(Header, size) == 288);
static_assert(offsetof(Header, link) == 320 && offsetof(Header, types) == 384);
// Any record may withdraw `ending`, even that of the death itself. The fatal signal is final.
inline bool has_crashed(const Header& header) noexcept {
  return header.ending.load() == Ending::crash || header.profile.fatal_signal.load() != 0;
}

static_assert(offsetof(Header, ending) == 308 && offsetof(Header, wall_clock) == 480);
static_assert(offsetof(Header, profile) == 336 && sizeof(Profile) == 48);
static_assert(offsetof(Channel, rescue_offset) == 384 && sizeof(WallClock) == 536);
static_assert(offsetof(Header, channels) == 1024 && sizeof(Header) <= kCommandOffset);
static_assert(kCommandOffset + kCommandSize <= kBucketsOffset);
static_assert(sizeof(Channel) == 512 && offsetof(Channel, watershed) == 64);
static_assert(offsetof(Channel, next) == 128 && offsetof(Channel, extents) == 192);
static_assert(sizeof(Lane) == 128 && offsetof(Lane, head) == 32 && offsetof(Lane, owner) == 72);
static_assert(sizeof(Descriptor) == 64 && offsetof(Descriptor, lane) == 24);

// The control file of `record`, which its descendants map.
struct Control {
  static constexpr std::uint64_t kControlMagic = 0x4C52'544E'4F43'424C;  // "LBCONTRL"

  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t pid;
  Link link;
  Word32 births;    // buffers that those descendants have made
  Word32 failures;  // processes that could make no buffer file
  Word32 last_error;
  std::uint32_t rules_size;
  std::byte rules[kRulesSize / 2];
};

static_assert(offsetof(Control, link) == 16 && offsetof(Control, rules) == 48);

}  // namespace lookback::ring
