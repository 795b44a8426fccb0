#include "sources/branches/mapped_code.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

namespace lookback::sources {
namespace {

bool is_same_mapping(const symbols::Mapping& a, const symbols::Mapping& b) {
  return a.start == b.start && a.end == b.end && a.file_offset == b.file_offset &&
         a.file.inode == b.file.inode && a.file.path == b.file.path;
}

}  // namespace

bool MappedCode::holds(std::uint64_t address) const {
  return std::ranges::any_of(mappings, [&](const symbols::Mapping& mapping) {
    return address >= mapping.start && address < mapping.end;
  });
}

bool CodeReader::refresh(StepLog::Thread thread, MappedCode& code) {
  if (!std::exchange(code.may_have_changed, false)) return false;
  auto mappings = symbols::read_mappings(static_cast<std::uint32_t>(thread.tid));
  if (std::ranges::equal(mappings, code.mappings, is_same_mapping)) return false;
  for (const symbols::Mapping& mapping : mappings) {
    if (std::ranges::none_of(code.mappings,
                             [&](const auto& old) { return is_same_mapping(old, mapping); })) {
      log_.add_mapping(thread, mapping);
    }
  }
  code.mappings = std::move(mappings);
  if (name_.empty()) return false;
  const std::vector<std::uint64_t> before = code.breakpoints;
  find_entries(code);
  return code.breakpoints != before;
}

// In the program, or else in its libraries. Those come and go, which the loader signals.
void CodeReader::find_entries(MappedCode& code) {
  code.entries.clear();
  bool is_in_program = false;
  for (const symbols::Mapping& mapping : code.mappings) {
    if (is_in_program) break;
    std::ranges::copy(function_.find_in(mapping), std::back_inserter(code.entries));
    is_in_program = !code.entries.empty() && &mapping == code.mappings.data();
  }
  was_found_ = was_found_ || !code.entries.empty();
  const std::size_t room = most_breakpoints_ - (is_in_program ? 0 : 1);
  if (code.entries.size() > room) {
    log_.add_note(
        fmt::format("{} functions are named '{}', and only the first {} are followed: give "
                    "the symbol of one",
                    code.entries.size(), name_, room));
    code.entries.resize(room);
  }
  code.breakpoints = code.entries;
  for (const symbols::Mapping& mapping : code.mappings) {
    if (is_in_program || code.breakpoints.size() > code.entries.size()) break;
    if (const auto found = loader_signal_.find_in(mapping); !found.empty()) {
      code.breakpoints.push_back(found.front());
    }
  }
}

}  // namespace lookback::sources
