// The outside of a packed file. docs/packed-format.md describes all of it.
//
//   start | section | section | ... | index section | tail
//
// Each section has a head, a summary and a body. The index repeats every summary, so that a reader
// needs no more than that to know which blocks it can pass over.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "packed/numbers.hpp"
#include "stream/period.hpp"

namespace lookback::packed {

inline constexpr std::string_view kMagic = "LBPACKED";
inline constexpr std::uint32_t kFormatVersion = 1;

struct Start {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t check;  // the version's complement, so that damage is not taken for a newer format
};

// A reader passes over any other kind.
enum class SectionKind : std::uint32_t {
  about = 1,
  block = 2,
  index = 3,
  outline = 4,
  bookmark = 5
};

struct SectionHead {
  static constexpr std::uint32_t kMark = 0x6B70'424C;  // "LBpk"

  std::uint32_t mark;
  SectionKind kind;
  std::uint32_t summary_size;
  std::uint32_t body_size;
  // A program may record the bytes of a packed file, and a search must not take those for sections.
  std::uint64_t file_id;
  std::uint64_t body_checksum;
  std::uint64_t checksum;  // of all before it, and of the summary
};

struct Tail {
  std::uint64_t index_offset;
  std::array<char, 8> magic;
};

static_assert(sizeof(Start) == 16 && sizeof(SectionHead) == 40 && sizeof(Tail) == 16);

struct Section {
  SectionKind kind;
  base::ByteBuffer summary{};
  base::ByteBuffer body{};
};

// By the start of a file. The first section's mark tells too, should the magic be damaged.
inline constexpr std::size_t kEnoughToRecognise = sizeof(Start) + sizeof SectionHead::kMark;
bool is_packed(std::string_view start);

SectionHead head_of(const Section& section, std::uint64_t file_id);
std::uint64_t checksum_of(const SectionHead& head, ByteView summary);
std::uint64_t checksum_of(ByteView body);

// What a block holds.
struct Summary {
  struct Name {
    std::string_view name;  // in a type, or in the stored summary
    std::uint64_t records = 0;
  };
  struct Times {
    std::uint64_t records = 0;
    Time first{};
    Time last{};
    Time reach{};  // the same as `last`, unless a loss goes on for longer
  };

  Times times{};
  std::vector<std::pair<std::uint32_t, std::uint32_t>> threads{};  // pids and tids
  std::vector<Name> names{};
};

// What an outline holds, and which slices of time it completes: see outliner.hpp.
struct OutlineSummary {
  Summary::Times times{};
  std::vector<Time> cuts{};                 // the ends of the slices, in order
  std::vector<stream::Period> unsettled{};  // where this outline or an earlier one may be wrong
};

void put_summary(base::ByteBuffer& out, const Summary& summary);
void put_summary(base::ByteBuffer& out, const OutlineSummary& summary);
// These throw Malformed. The first reads only the start.
Summary::Times take_times(Unread& in);
Summary take_summary(Unread in);
OutlineSummary take_outline_summary(Unread in);

}  // namespace lookback::packed
