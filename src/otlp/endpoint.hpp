// One request of OTLP/HTTP, and what came of it.
#pragma once

#include <memory>
#include <string>

#include "otlp/delivery.hpp"
#include "otlp/http_client.hpp"

namespace lookback::otlp {

struct Outcome {
  bool may_retry = false;
  Duration retry_after{};      // as the collector asks
  std::uint64_t rejected = 0;  // at most the batch's count
  std::string message{};       // a sentence, unless all went well
};

class Endpoint {
 public:
  // Throws Error.
  explicit Endpoint(const SignalSettings& settings);

  Outcome post(const Batch& batch, Duration limit);
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::unique_ptr<HttpClient> client_;
  std::string name_;
  bool is_compressed_;
};

}  // namespace lookback::otlp
