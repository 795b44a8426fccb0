#include "packed/directory.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/units.hpp"
#include "ctf/sidecar.hpp"
#include "packed/compression.hpp"
#include "stream/batch.hpp"

namespace lookback::packed {
namespace {

template <class Plain>
std::span<std::byte> room_of(Plain& plain) {
  return std::as_writable_bytes(std::span(&plain, 1));
}

}  // namespace

Directory::Directory(base::Descriptor file, std::string name)
    : file_(std::move(file)), name_(std::move(name)) {
  require_zstd();
  // Whatever a writer adds from here on is left for the next reader.
  is_being_written_ = ::flock(file_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  ::flock(file_.get(), LOCK_UN);
  if (struct stat status{}; ::fstat(file_.get(), &status) == 0)
    size_ = static_cast<std::uint64_t>(status.st_size);
  Start start{};
  if (read_at(0, room_of(start)) && start.check == ~start.version &&
      start.version > kFormatVersion) {
    throw Error(fmt::format(
        "{} has packed format {}, and this Lookback reads up to {}: use a newer Lookback", name_,
        start.version, kFormatVersion));
  }
  if (read_index()) return;
  blocks_.clear();
  outline_ = {};
  bookmark_.reset();
  search();
  if (lacks_sections_) outline_ = {};
}

bool Directory::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  return offset <= size_ && into.size() <= size_ - offset &&
         base::read_all_at(file_.get(), offset, into);
}

std::optional<Directory::Found> Directory::section_at(std::uint64_t offset) const {
  // No summary is near this size, and a damaged head must not cost the memory.
  constexpr std::uint32_t kLargestSummary = 1U << 27;
  Found found{};
  const SectionHead& head = found.head;
  if (!read_at(offset, room_of(found.head)) || head.mark != SectionHead::kMark ||
      head.summary_size > std::min<std::uint64_t>(size_ - offset, kLargestSummary) ||
      head.file_id != file_id_.value_or(head.file_id)) {
    return std::nullopt;
  }
  found.summary.resize(head.summary_size);
  if (!read_at(offset + sizeof head, std::as_writable_bytes(std::span(found.summary))) ||
      checksum_of(head, base::bytes_of(found.summary)) != head.checksum) {
    return std::nullopt;
  }
  return found;
}

std::vector<std::byte> Directory::body_at(std::uint64_t offset) const {
  const std::optional<Found> found = section_at(offset);
  require(found && found->size() <= size_ - offset);
  std::vector<std::byte> body(found.value().head.body_size);
  require(read_at(offset + found.value().size() - body.size(), body) &&
          checksum_of(body) == found.value().head.body_checksum);
  return body;
}

void Directory::add(SectionKind kind, std::uint64_t offset, std::string_view summary) {
  Unread in(base::bytes_of(summary));
  if (kind == SectionKind::block) blocks_.push_back({offset, take_times(in), std::string(summary)});
  if (kind == SectionKind::outline) {
    OutlineSummary outline = take_outline_summary(in);
    require(outline.cuts.empty() || outline_.cuts.empty() ||
            outline_.cuts.back() < outline.cuts.front());
    outline_.sections.push_back({offset, outline.times, {}});
    stream::append(outline_.cuts, std::move(outline.cuts));
    stream::append(outline_.unsettled, std::move(outline.unsettled));
    outline_.blocks = blocks_.size();
  }
  if (kind == SectionKind::bookmark)
    bookmark_ = {std::string(summary), offset + sizeof(SectionHead) + summary.size()};
  if (kind != SectionKind::about) return;
  const std::optional<ctf::About> about = ctf::parse_about(summary);
  require(about.has_value());
  host_ = about.value().host;
  for (const auto& [pid, fate] : about.value().fates) fates_[pid] = fate;
}

bool Directory::read_index() try {
  Tail tail{};
  if (!read_at(size_ - sizeof tail, room_of(tail)) ||
      std::string_view(tail.magic.data(), tail.magic.size()) != kMagic)
    return false;
  const std::optional<Found> index = section_at(tail.index_offset);
  if (!index || index->head.kind != SectionKind::index ||
      tail.index_offset + index->size() + sizeof tail != size_)
    return false;
  const Unpacked entries = decompress(body_at(tail.index_offset));
  std::uint64_t offset = 0;
  for (Unread in(entries.view()); in.size() != 0;) {
    const SectionKind kind{in.small_number()};
    offset += in.number();
    add(kind, offset, in.text());
  }
  file_id_ = index->head.file_id;
  return true;
} catch (const Malformed&) {
  return false;
}

// The size of the file if there is none.
std::uint64_t Directory::next_mark(std::uint64_t offset) const {
  const std::string_view mark = base::text_of(std::as_bytes(std::span(&SectionHead::kMark, 1)));
  for (std::string part; size_ - offset >= sizeof(SectionHead);
       offset += part.size() - mark.size() + 1) {
    part.resize(std::min<std::uint64_t>(size_ - offset, 4096));
    if (!read_at(offset, std::as_writable_bytes(std::span(part)))) continue;
    if (const std::size_t at = part.find(mark); at != std::string::npos) return offset + at;
  }
  return size_;
}

void Directory::search() {
  std::uint64_t sound_until = std::min<std::uint64_t>(sizeof(Start), size_);
  const auto report_until = [&](std::uint64_t offset) {
    if (offset == sound_until) return;
    // A part of the outline may be what is missing.
    lacks_sections_ = lacks_sections_ || offset != size_;
    damage_.push_back(fmt::format("{} is {}: the records in {} from byte {} on are missing", name_,
                                  offset == size_ ? "cut short or damaged" : "damaged",
                                  base::size_text(offset - sound_until), sound_until));
  };
  for (std::uint64_t offset = sound_until; offset < size_;) {
    const std::optional<Found> found = section_at(offset);
    if (found && found->head.kind == SectionKind::index) {
      report_until(offset);
      // Every block is listed by now, so nothing is missing that was not reported.
      if (offset + found->size() + sizeof(Tail) < size_)
        damage_.push_back(fmt::format("{} goes on after its end, and the rest is not read", name_));
      else if (offset + found->size() + sizeof(Tail) > size_)
        is_unfinished_ = !is_being_written_;
      else if (!is_being_written_ && damage_.empty())
        damage_.push_back(
            fmt::format("the index of {} is damaged, and its blocks were found without it", name_));
      return;
    }
    if (found && found->size() > size_ - offset) break;
    try {
      require(found.has_value());
      add(found.value().head.kind, offset, found.value().summary);
      report_until(offset);
      file_id_ = found.value().head.file_id;
      sound_until = offset += found.value().size();
    } catch (const Malformed&) {
      offset = next_mark(offset + 1);
    }
  }
  if (!is_being_written_) report_until(size_);
  is_unfinished_ = !is_being_written_;
}

}  // namespace lookback::packed
