#include "otlp/http_client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

namespace lookback::otlp {
namespace {

std::size_t keep_body(const char* data, std::size_t /*one*/, std::size_t size, void* body) {
  constexpr std::size_t kLongestBody = std::size_t{4} << 20;
  std::string& kept = *static_cast<std::string*>(body);
  if (kept.size() + size > kLongestBody) return 0;
  kept.append(data, size);
  return size;
}

bool may_pass(CURLcode error) {
  constexpr std::array kPassing{
      CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
      CURLE_OPERATION_TIMEDOUT,    CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
      CURLE_GOT_NOTHING,           CURLE_PARTIAL_FILE,         CURLE_HTTP2,
      CURLE_HTTP2_STREAM};
  return std::ranges::count(kPassing, error) != 0;
}

class Curl final : public HttpClient {
 public:
  explicit Curl(const SignalSettings& settings) : url_(settings.url) {
    Pairs headers = settings.headers;
    headers["content-type"] =
        settings.encoding == Encoding::json ? "application/json" : "application/x-protobuf";
    if (settings.is_compressed) headers["content-encoding"] = "gzip";
    // An empty one keeps libcurl from waiting for "100 Continue".
    headers["expect"] = "";
    for (const auto& [key, value] : headers)
      headers_.reset(curl_slist_append(headers_.release(),
                                       std::string(key).append(": ").append(value).c_str()));
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_URL, url_.c_str());
    set(CURLOPT_USERAGENT, "Lookback/" LOOKBACK_VERSION);
    set(CURLOPT_ACCEPT_ENCODING, "gzip");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, keep_body);
    for (const auto& [option, path] : {std::pair{CURLOPT_CAINFO, &settings.certificate},
                                       {CURLOPT_SSLCERT, &settings.client_certificate},
                                       {CURLOPT_SSLKEY, &settings.client_key}}) {
      if (!path->empty()) set(option, path->c_str());
    }
  }

  [[nodiscard]] std::string name() const override {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
    if (curl_url_set(parts.get(), CURLUPART_URL, url_.c_str(), 0) != CURLUE_OK) return "";
    for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY})
      curl_url_set(parts.get(), secret, nullptr, 0);
    char* text = nullptr;
    curl_url_get(parts.get(), CURLUPART_URL, &text, 0);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return text != nullptr ? text : "";
  }

  HttpResponse post(const std::string& body, Duration limit) override {
    HttpResponse response;
    set(CURLOPT_POSTFIELDS, body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_WRITEDATA, &response.body);
    set(CURLOPT_TIMEOUT_MS, std::max<long>(limit / std::chrono::milliseconds(1), 1));
    const CURLcode error = curl_easy_perform(handle_.get());
    if (error == CURLE_WRITE_ERROR) return {"its answer is too long"};
    if (may_pass(error) || (error != CURLE_OK && error_.front() == '\0'))
      return {curl_easy_strerror(error), may_pass(error)};
    if (error != CURLE_OK) return {error_.data()};
    const char* type = nullptr;
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &response.status);
    curl_easy_getinfo(handle_.get(), CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &seconds);
    response.content_type = type != nullptr ? type : "";
    response.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 3600));
    return response;
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(handle_.get(), option, value);
  }

  std::string url_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace
}  // namespace lookback::otlp

lookback::otlp::HttpClient* lookback_open_http_client(
    const lookback::otlp::SignalSettings& settings) {
  return new lookback::otlp::Curl(settings);
}
