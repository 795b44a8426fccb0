#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

namespace lookback::analysis {

// What `stats --by` groups by: a field, a context, or pid, tid, process, thread, channel or source.
// As in a filter, "fields." or "context." in front says which, and a dot leads into a structure.
class GroupKey {
 public:
  explicit GroupKey(std::string_view name);

  // Puts the record's value in `text`, cut to a length that bounds memory. False if it has none.
  bool read(const Record& record, std::string& text) const;

 private:
  std::string path_;
  bool in_fields_ = true;
  bool in_context_ = true;
  std::string (*built_in_)(const Record&) = nullptr;
};

}  // namespace lookback::analysis
