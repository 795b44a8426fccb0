// What a collector says about a batch. It is untrusted, like any input.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lookback::otlp {

struct Reply {
  std::uint64_t rejected = 0;  // of a partial success
  std::string message{};
  bool is_understood = true;
};

// After a success the body may tell of a partial one, and otherwise it is a google.rpc.Status.
Reply parse_reply(bool is_success, std::string_view content_type, std::string_view body);

}  // namespace lookback::otlp
