// The outline of a file in Chrome's JSON trace format. It gives one event at a time, so that the
// text and its tree are never in memory as a whole.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::foreign::chrome {

// A JSON value. A number keeps its digits, since a double has too few for nanoseconds since 1970.
struct Node {
  enum class Type : std::uint8_t { null, boolean, number, text, array, object };

  Type type = Type::null;
  std::string key{};   // in its parent, if that is an object
  std::string text{};  // of a boolean, a number or a text
  std::vector<Node> children{};
  bool is_cut = false;  // set on an event from which something too deeply nested was dropped

  // A null node if there is none.
  [[nodiscard]] const Node& operator[](std::string_view name) const;
};

struct Outline {
  Node members;          // of the object form, without the events and the contents of other arrays
  std::string damage{};  // why the reading stopped early, as the end of a sentence about the file
  bool ends_in_event = false;  // the array form may be cut off anywhere, which is no damage
};

// Nothing if `file` is not in this format. Throws Error if it can't be read.
std::optional<Outline> read_events(const std::filesystem::path& file,
                                   const std::function<void(const Node&)>& take);

}  // namespace lookback::foreign::chrome
