// Other tools' files that are not sources, recognised so that a refusal can say what to do.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace lookback::foreign {

struct OtherFormat {
  std::string_view name;
  std::string_view advice;
};

inline constexpr std::size_t kEnoughToRecognise = std::size_t{1} << 20;

// `start` is the first kEnoughToRecognise bytes of a file, or all of a shorter one.
std::optional<OtherFormat> recognise(std::string_view start);

}  // namespace lookback::foreign
