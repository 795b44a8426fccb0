// What a buffer says about its channels and call sites.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <lookback/schema.hpp>

#include "buffer/buffer.hpp"
#include "filter/site_globs.hpp"

namespace lookback::buffer {

struct SiteInfo {
  const EventType* type;
  bool is_context;  // not a call site, but a key that filters may name
  bool is_on;
  bool was_reached;
  bool has_filter;
  std::string channel;
  std::vector<std::string> contexts;
  std::vector<Field> unwritten{};  // see unwritten_fields()

  [[nodiscard]] filter::SiteName name() const {
    return {type->name, type->file, type->line, type->level};
  }
};

// The end of a scoped span is no site of its own.
std::vector<SiteInfo> sites_of(const Buffer& buffer);

struct ChannelInfo {
  std::string name;
  std::string mode;  // the one in force
  std::string lanes;
  std::uint64_t size;
  std::uint64_t used;
  std::uint64_t sub_buffer_size;
  std::uint64_t max_field;
  std::uint64_t records = 0;  // that can be read now
  std::map<std::string, std::uint64_t> losses{};
};

// Without `records` and `losses`.
std::vector<ChannelInfo> channels_of(const Buffer& buffer);

// With them, which takes reading the buffer.
std::vector<ChannelInfo> count_channels(const std::shared_ptr<Buffer>& buffer);

}  // namespace lookback::buffer
