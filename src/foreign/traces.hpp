// Other tools' CTF traces as a source.
//
//   child:   libbabeltrace2 --> decoder --> events, fields --+
//                                                            | wire, through a pipe
//   caller:  records <-- threads <-- traces <----------------+
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::foreign {

struct Traces {
  std::filesystem::path root;
  std::vector<std::filesystem::path> folders{};  // sorted; each has a file "metadata"
  std::vector<std::filesystem::path> own{};      // Lookback's, which are left out
};

// The traces in `root` and below it, as in the folder of an LTTng session.
Traces find_traces(const std::filesystem::path& root);

struct OpenedTraces {
  std::unique_ptr<Source> records;
  std::vector<std::string> notes;  // what the user should know
  std::string host;                // empty unless all name the same
};

// All of them as one source. Throws Error if one can't be opened. What goes wrong later is in
// Source::damage().
OpenedTraces open_traces(const Traces& traces);

}  // namespace lookback::foreign
