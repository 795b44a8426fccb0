#include "packed/sections.hpp"

#include <xxhash.h>

#include <cstddef>
#include <utility>

namespace lookback::packed {
namespace {

Time later_by(Time time, std::uint64_t nanoseconds) {
  const Time later = time_of(bits_of(time) + nanoseconds);
  require(later >= time);
  return later;
}

void put_times(base::ByteBuffer& out, const Summary::Times& times) {
  put_number(out, times.records);
  put_number(out, fold(bits_of(times.first)));
  put_number(out, bits_of(times.last) - bits_of(times.first));
  put_number(out, bits_of(times.reach) - bits_of(times.last));
}

}  // namespace

bool is_packed(std::string_view start) {
  return start.starts_with(kMagic) ||
         (start.size() >= kEnoughToRecognise &&
          base::load<std::uint32_t>(&base::bytes_of(start)[sizeof(Start)]) == SectionHead::kMark);
}

std::uint64_t checksum_of(ByteView body) { return XXH3_64bits(body.data(), body.size()); }

std::uint64_t checksum_of(const SectionHead& head, ByteView summary) {
  return XXH3_64bits_withSeed(summary.data(), summary.size(),
                              XXH3_64bits(&head, offsetof(SectionHead, checksum)));
}

SectionHead head_of(const Section& section, std::uint64_t file_id) {
  if (std::max(section.summary.size(), section.body.size()) > UINT32_MAX)
    throw Error("a block is too large to pack");
  SectionHead head{SectionHead::kMark,
                   section.kind,
                   static_cast<std::uint32_t>(section.summary.size()),
                   static_cast<std::uint32_t>(section.body.size()),
                   file_id,
                   checksum_of(section.body.bytes()),
                   0};
  head.checksum = checksum_of(head, section.summary.bytes());
  return head;
}

void put_summary(base::ByteBuffer& out, const Summary& summary) {
  put_times(out, summary.times);
  put_number(out, summary.threads.size());
  for (const auto& [pid, tid] : summary.threads) {
    put_number(out, pid);
    put_number(out, fold(std::uint64_t{tid} - pid));
  }
  put_number(out, summary.names.size());
  for (const auto& [name, records] : summary.names) {
    put_text(out, name);
    put_number(out, records);
  }
}

void put_summary(base::ByteBuffer& out, const OutlineSummary& summary) {
  put_times(out, summary.times);
  put_number(out, summary.cuts.size());
  Time previous = Time::min();
  for (const Time cut : summary.cuts)
    put_number(out, bits_of(cut) - bits_of(std::exchange(previous, cut)));
  put_number(out, summary.unsettled.size());
  for (const auto& [from, until] : summary.unsettled) {
    put_number(out, fold(bits_of(from)));
    put_number(out, bits_of(until) - bits_of(from));
  }
}

Summary::Times take_times(Unread& in) {
  Summary::Times times{in.number()};
  times.first = time_of(unfold(in.number()));
  times.last = later_by(times.first, in.number());
  times.reach = later_by(times.last, in.number());
  return times;
}

Summary take_summary(Unread in) {
  Summary summary{take_times(in)};
  for (std::size_t left = in.count(); left != 0; --left) {
    const std::uint32_t pid = in.small_number();
    summary.threads.emplace_back(pid, static_cast<std::uint32_t>(pid + unfold(in.number())));
  }
  for (std::size_t left = in.count(); left != 0; --left)
    summary.names.push_back({in.text(), in.number()});
  return summary;
}

OutlineSummary take_outline_summary(Unread in) {
  OutlineSummary summary{take_times(in)};
  Time cut = Time::min();
  for (std::size_t left = in.count(); left != 0; --left)
    summary.cuts.push_back(cut = later_by(cut, in.number()));
  for (std::size_t left = in.count(); left != 0; --left) {
    const Time from = time_of(unfold(in.number()));
    summary.unsettled.push_back({from, later_by(from, in.number())});
  }
  return summary;
}

}  // namespace lookback::packed
