#include "otlp/endpoint.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "otlp/reply.hpp"
#include "output/gzip.hpp"
#include "sources/addons/preload.hpp"

namespace lookback::otlp {
namespace {

HttpClient* open_client(const SignalSettings& settings) {
  void* const library = dlopen(sources::find_http_client().c_str(), RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, "lookback_open_http_client") : nullptr;
  if (function == nullptr) throw Error(fmt::format("can't send over HTTP: {}", dlerror()));
  return reinterpret_cast<decltype(&lookback_open_http_client)>(function)(settings);
}

Outcome outcome_of(long status, const Reply& reply, const Batch& batch, const std::string& name) {
  const std::string detail = reply.message.empty() ? "" : ": " + reply.message;
  if (status / 100 != 2) {
    const bool lacks_logs = status == 404 && batch.signal == Signal::logs;
    return {.may_retry = status == 429 || (status >= 502 && status <= 504),
            .rejected = batch.count,
            .message = fmt::format(
                "{} answered with status {}{}{}", name, status, detail,
                lacks_logs ? ". If it takes no logs, set OTEL_LOGS_EXPORTER=none" : "")};
  }
  if (!reply.is_understood)
    return {.message = name + " reported success, but not in OTLP. Is it a collector?"};
  if (reply.rejected == 0) return {.message = detail.empty() ? "" : name + " warns" + detail};
  return {.rejected = std::min(reply.rejected, batch.count),
          .message = fmt::format("{} rejected some {}s{}", name, noun_of(batch.signal), detail)};
}

}  // namespace

Endpoint::Endpoint(const SignalSettings& settings)
    : client_(open_client(settings)),
      name_(client_->name()),
      is_compressed_(settings.is_compressed) {
  if (name_.empty())
    throw UsageError("the collector's address is no URL, such as http://localhost:4318");
}

Outcome Endpoint::post(const Batch& batch, Duration limit) {
  const HttpResponse response =
      client_->post(is_compressed_ ? output::gzipped(batch.body) : batch.body, limit);
  if (!response.error.empty()) {
    const bool is_grpc_port = name_.find(":4317/") != std::string::npos;
    return {
        .may_retry = response.may_pass,
        .rejected = batch.count,
        .message = fmt::format("can't send to {}: {}{}", name_, response.error,
                               is_grpc_port ? ". Port 4317 is for gRPC, and 4318 for HTTP" : "")};
  }
  Outcome outcome = outcome_of(
      response.status,
      parse_reply(response.status / 100 == 2, response.content_type, response.body), batch, name_);
  outcome.retry_after = response.retry_after;
  return outcome;
}

}  // namespace lookback::otlp
