#include "options.hpp"

#include <charconv>
#include <cstddef>
#include <iostream>
#include <string_view>

namespace {

template <typename Number>
bool read_number(std::string_view text, Number& number) {
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc{} && result.ptr == end;
}

bool set_option(Options& options, std::string_view name, std::string_view value) {
  if (name == "--rate") return read_number(value, options.rate);
  if (name == "--jobs") return read_number(value, options.jobs);
  if (name == "--duration") {
    if (value.ends_with('s')) value.remove_suffix(1);
    return read_number(value, options.seconds) && options.seconds >= 0;
  }
  if (name == "--items") {
    return read_number(value, options.items) && options.items >= 1 && options.items <= 100;
  }
  if (name == "--threads") {
    return read_number(value, options.threads) && options.threads >= 1 && options.threads <= 1024;
  }
  return false;
}

}  // namespace

std::optional<Options> parse_options(std::span<char*> arguments) {
  Options options;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string_view name = arguments[i];
    const std::string_view value = i + 1 < arguments.size() ? arguments[i + 1] : "";
    if (!set_option(options, name, value)) {
      std::cerr << "job_server: can't use '" << name << ' ' << value << "'\n" << kUsage;
      return std::nullopt;
    }
  }
  return options;
}
