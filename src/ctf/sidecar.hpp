// What CTF can't say, kept in the sub-folder. Each line is a checksum in hex, a space and a JSON
// object, so that a damaged line costs only itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ctf/event_class.hpp"
#include "stream/batch.hpp"

namespace lookback::ctf {

// The classes file is this line, then one for each class.
std::string classes_header_line(std::uint64_t trace_id, std::string_view host);
std::string class_line(const EventClass& event_class);

struct Classes {
  std::optional<std::uint64_t> trace_id;           // unless its line is damaged
  std::vector<std::unique_ptr<EventClass>> by_id;  // null where a line is damaged
  std::size_t damaged_lines = 0;                   // a last line without its end is not counted
  StackTable stacks;                               // from a file of its own
};

// Throws Error, naming `folder`, if the format is newer.
Classes parse_classes(std::string_view text, const std::filesystem::path& folder);

// The machine that a trace, or the first of a set of pieces, is from. Empty if it doesn't say.
std::string host_of(const std::filesystem::path& folder);

// What a finished trace holds.
struct Manifest {
  std::uint64_t trace_id = 0;
  std::uint64_t metadata_checksum = 0;
  std::map<std::string, std::uint64_t> sizes;  // by name; all files but the manifest
  stream::Fates fates{};                       // by pid
};

std::string manifest_line(const Manifest& manifest);
// Nothing if it is damaged. Throws Error, naming `folder`, if the format is newer.
std::optional<Manifest> parse_manifest(std::string_view text, const std::filesystem::path& folder);

// The rest gives packed files the same JSON, without a line around it.

std::string type_text(const EventType& type);
// Null if it is malformed.
const EventType* parse_type(std::string_view text);

struct About {
  std::string host;
  stream::Fates fates;  // by pid
};

std::string about_text(const About& about);
std::optional<About> parse_about(std::string_view text);

}  // namespace lookback::ctf
