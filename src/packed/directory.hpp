// Where a packed file's sections are: from its index or, if that is missing or damaged, by a
// search.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "packed/sections.hpp"
#include "stream/fate.hpp"

namespace lookback::packed {

struct BlockEntry {
  std::uint64_t offset;  // of its head
  Summary::Times times;
  std::string summary;  // as it is stored
};

// All of a file's outline sections together: see outliner.hpp.
struct Outline {
  std::vector<BlockEntry> sections;
  std::vector<Time> cuts;
  std::vector<stream::Period> unsettled;
  std::size_t blocks = 0;  // the first so many come before the last section, which knows of them
};

struct Bookmark {
  std::string text;
  std::uint64_t end;  // of its section
};

class Directory {
 public:
  // `name` is for messages. Throws Error if the file is of a newer format.
  Directory(base::Descriptor file, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<BlockEntry>& blocks() const { return blocks_; }
  [[nodiscard]] const Outline& outline() const { return outline_; }
  // The last that Writer::sync() has left.
  [[nodiscard]] const std::optional<Bookmark>& bookmark() const { return bookmark_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] const stream::Fates& fates() const { return fates_; }
  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }
  [[nodiscard]] bool is_being_written() const { return is_being_written_; }
  // It has no index, and nobody is writing it.
  [[nodiscard]] bool is_unfinished() const { return is_unfinished_; }

  // Any thread may call it. Throws Malformed if the section is not the one that was listed.
  [[nodiscard]] std::vector<std::byte> body_at(std::uint64_t offset) const;

 private:
  struct Found {
    [[nodiscard]] std::uint64_t size() const {
      return sizeof head + summary.size() + head.body_size;
    }

    SectionHead head;
    std::string summary;
  };

  [[nodiscard]] bool read_at(std::uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] std::optional<Found> section_at(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t next_mark(std::uint64_t offset) const;
  bool read_index();
  void search();
  void add(SectionKind kind, std::uint64_t offset, std::string_view summary);

  base::Descriptor file_;
  std::string name_;
  std::uint64_t size_ = 0;
  std::optional<std::uint64_t> file_id_;
  std::vector<BlockEntry> blocks_;
  Outline outline_;
  std::optional<Bookmark> bookmark_;
  std::string host_;
  stream::Fates fates_;
  std::vector<std::string> damage_;
  bool lacks_sections_ = false;
  bool is_being_written_ = false;
  bool is_unfinished_ = false;
};

}  // namespace lookback::packed
