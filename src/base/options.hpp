// How options are declared, and their values as people type them. Mistakes throw UsageError.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::base {

using Option = std::optional<std::string>;

// Values stay text here. Their owner converts them later, with messages of its own.
class Parser {
 public:
  virtual ~Parser() = default;

  // Required, and taken in the order declared.
  virtual void argument(const char* name, std::string& value, const char* help) = 0;
  // All the arguments that those declared before and after leave over.
  virtual void arguments(const char* name, std::vector<std::string>& values, const char* help) = 0;
  // All from the first word that is no option, or from after "--", untouched.
  virtual void command_line(std::vector<std::string>& words, const char* help) = 0;
  // Only those after "--", so that options may follow the arguments.
  virtual void command_after_dashes(std::vector<std::string>& words, const char* help) = 0;

  virtual void option(const char* names, const char* kind, Option& value, const char* help) = 0;
  virtual void repeated_option(const char* names, const char* kind,
                               std::vector<std::string>& values, const char* help) = 0;
  virtual void flag(const char* names, bool& value, const char* help) = 0;
  // "--name" alone gives "*", and "--name=VALUE" the value.
  virtual void flag_with_value(const char* name, const char* kind, Option& value,
                               const char* help) = 0;
};

std::uint64_t size_value(std::string_view option, std::string_view text);
Duration duration_value(std::string_view option, std::string_view text);
std::uint64_t count_value(std::string_view option, std::string_view text, std::uint64_t least = 0);
// The place of `text` among `choices`, in any letter case.
std::size_t choice_value(std::string_view option, std::string_view text,
                         std::span<const std::string_view> choices);
const std::string& required(std::string_view option, const Option& value);

// A repeated option as one comma-separated list.
std::string joined(const std::vector<std::string>& lists);

}  // namespace lookback::base
