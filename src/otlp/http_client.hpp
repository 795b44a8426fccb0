// The command's use of libcurl. It is a library of its own, which is loaded only to send: libcurl
// and the thirty libraries that it needs would double the time that every command takes to start.
#pragma once

#include <string>

#include "otlp/settings.hpp"

namespace lookback::otlp {

struct HttpResponse {
  std::string error{};    // empty if there is a response
  bool may_pass = false;  // the error is that there was no connection, or that it was cut
  long status = 0;
  std::string content_type{};
  std::string body{};
  Duration retry_after{};
};

// It keeps its connection between requests. One thread may use it at a time.
class HttpClient {
 public:
  virtual ~HttpClient() = default;

  // Its URL without a password or a query, which may be secret. Empty if that is no URL.
  [[nodiscard]] virtual std::string name() const = 0;
  virtual HttpResponse post(const std::string& body, Duration limit) = 0;
};

}  // namespace lookback::otlp

// The caller owns the result.
extern "C" [[gnu::visibility("default")]] lookback::otlp::HttpClient* lookback_open_http_client(
    const lookback::otlp::SignalSettings& settings);
