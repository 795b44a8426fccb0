// What the formats in protocol buffers share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <protozero/pbf_writer.hpp>

#include "base/utf8.hpp"

namespace lookback::output {

using Message = protozero::pbf_writer;

// Parsers may refuse a string that is not UTF-8, so each invalid byte becomes U+FFFD.
inline void add_text(Message& message, protozero::pbf_tag_type field, std::string_view text) {
  std::string mended;
  for (std::size_t at = 0; at < text.size();) {
    if (const std::size_t size = base::first_character(text.substr(at)).size; size != 0) {
      at += size;
      continue;
    }
    mended.append(text.substr(0, at)).append("\xEF\xBF\xBD");
    text.remove_prefix(std::exchange(at, 0) + 1);
  }
  if (!mended.empty()) text = mended.append(text);
  message.add_string(field, text.empty() ? "" : text.data(), text.size());
}

// The number of `key` in `numbers`, from 1. `define(number)` is called if it is new.
template <typename Map, typename Define>
std::uint64_t number_of(Map& numbers, const typename Map::key_type& key, Define define) {
  const auto [place, is_new] = numbers.try_emplace(key, numbers.size() + 1);
  const std::uint64_t number = place->second;
  if (is_new) define(number);
  return number;
}

}  // namespace lookback::output
