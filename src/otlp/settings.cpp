#include "otlp/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/options.hpp"
#include "filter/quantity.hpp"

namespace lookback::otlp {
namespace {

using namespace std::chrono_literals;

struct Variable {
  explicit operator bool() const { return !value.empty(); }

  std::string name;
  std::string value;  // the specification takes an empty one as unset
};

Variable variable(const Variables& variables, const std::string& name) {
  const char* const given = variables(name.c_str());
  std::string_view value = filter::trim(given != nullptr ? given : "");
  // Docker's files of variables keep the quotes that a shell would take off.
  if (value.size() > 1 && (value.front() == '"' || value.front() == '\'') &&
      value.back() == value.front())
    value = filter::trim(value.substr(1, value.size() - 2));
  return {name, std::string(value)};
}

// A per cent sign that starts no escape stands for itself.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = 0;
    const bool is_escape =
        text.size() > 2 && text[0] == '%' &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    plain += is_escape ? static_cast<char>(byte) : text[0];
    if (is_escape) text.remove_prefix(2);
  }
  return plain;
}

// Its messages leave the values out, since those of headers are secrets.
Pairs pairs_in(const Variable& list) {
  Pairs pairs;
  std::string_view rest = list.value;
  for (int place = 1; !rest.empty(); ++place, filter::take(rest, ',')) {
    const std::string_view item =
        filter::trim(filter::take_while(rest, [](char c) { return c != ','; }));
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw UsageError(fmt::format("{}: item {} is not KEY=VALUE. Write a comma in a value as %2C",
                                   list.name, place));
    }
    pairs[unescaped(filter::trim(item.substr(0, equals)))] =
        unescaped(filter::trim(item.substr(equals + 1)));
  }
  return pairs;
}

Pairs headers_in(const Variable& list) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
  Pairs headers;
  for (const auto& [key, value] : pairs_in(list)) {
    if (key.find_first_of(" :;") != std::string::npos ||
        std::ranges::any_of(key + value, is_control)) {
      throw UsageError(fmt::format(
          "{}: a header has a control character, or a space or a colon in its name. Write each as "
          "NAME=VALUE",
          list.name));
    }
    std::string lower = key;
    std::ranges::transform(lower, lower.begin(), filter::to_lower);
    headers[lower] = value;
  }
  return headers;
}

Duration time_in(const Variable& time, Duration usual) {
  if (!time) return usual;
  const bool has_unit = !filter::is_digit(time.value.back());
  return base::duration_value(time.name, has_unit ? time.value : time.value + "ms");
}

bool is_url(std::string_view text) {
  return filter::is_one_of(text.substr(0, text.find("://")), "http https") &&
         text.find("://") != std::string_view::npos;
}

std::string checked_url(const Variable& url) {
  if (is_url(url.value)) return url.value;
  throw UsageError(
      fmt::format("{}: a collector's address starts with http:// or https://, as in "
                  "http://localhost:4318",
                  url.name));
}

// "grpc://collector" or "localhost:4318", which nobody means as the name of a file.
bool is_meant_as_url(std::string_view text) {
  if (text.find("://") != std::string_view::npos) return true;
  const std::string_view start = text.substr(0, text.find('/'));
  const std::size_t colon = start.find(':');
  return colon != std::string_view::npos && start.size() - colon > 3 &&
         std::ranges::all_of(start.substr(colon + 1), filter::is_digit);
}

// People also give the address of one signal where that of the collector is wanted.
std::string signal_url(std::string url, std::string_view signal) {
  const std::size_t query_at = std::min(url.find('?'), url.size());
  const std::string query = url.substr(query_at);
  url.resize(query_at);
  while (url.ends_with('/')) url.pop_back();
  for (const std::string_view end : {"/v1/traces", "/v1/logs"}) {
    if (url.ends_with(end)) url.resize(url.size() - end.size());
  }
  return fmt::format("{}/v1/{}{}", url, signal, query);
}

void read_http_settings(SignalSettings& settings, Signal signal,
                        const std::optional<std::string>& output, const Variables& variables) {
  const bool is_traces = signal == Signal::traces;
  const auto general = [&](std::string_view name) {
    return variable(variables, fmt::format("OTEL_EXPORTER_OTLP_{}", name));
  };
  const auto own = [&](std::string_view name) {
    return general(fmt::format("{}_{}", is_traces ? "TRACES" : "LOGS", name));
  };
  const auto either = [&](std::string_view name) { return own(name) ? own(name) : general(name); };

  if (const Variable base = output ? Variable{"-o", *output} : general("ENDPOINT");
      !output && own("ENDPOINT")) {
    settings.url = checked_url(own("ENDPOINT"));
  } else if (base) {
    settings.url = signal_url(checked_url(base), is_traces ? "traces" : "logs");
  }
  settings.is_on = !settings.url.empty();

  const Variable protocol = either("PROTOCOL");
  constexpr std::array<std::string_view, 2> kProtocols{"http/protobuf", "http/json"};
  settings.encoding = static_cast<Encoding>(
      protocol ? base::choice_value(protocol.name, protocol.value, kProtocols) : 0);
  const Variable compression = either("COMPRESSION");
  constexpr std::array<std::string_view, 2> kCompressions{"none", "gzip"};
  settings.is_compressed =
      compression && base::choice_value(compression.name, compression.value, kCompressions) == 1;
  settings.headers = headers_in(either("HEADERS"));
  settings.timeout = time_in(either("TIMEOUT"), 10s);
  // The specification takes 0 for no limit.
  if (settings.timeout == Duration{}) settings.timeout = 24h;
  settings.certificate = either("CERTIFICATE").value;
  settings.client_certificate = either("CLIENT_CERTIFICATE").value;
  settings.client_key = either("CLIENT_KEY").value;
}

SignalSettings read_batching(Signal signal, const Variables& variables) {
  const bool is_traces = signal == Signal::traces;
  const std::string prefix = is_traces ? "OTEL_BSP_" : "OTEL_BLRP_";
  const Variable size = variable(variables, prefix + "MAX_EXPORT_BATCH_SIZE");
  const Variable exporter =
      variable(variables, is_traces ? "OTEL_TRACES_EXPORTER" : "OTEL_LOGS_EXPORTER");
  return {.is_on = !filter::is_one_of(exporter.value, "none"),
          .batch_size = size ? base::count_value(size.name, size.value, 1) : 512,
          .delay = time_in(variable(variables, prefix + "SCHEDULE_DELAY"), is_traces ? 5s : 1s)};
}

}  // namespace

std::string_view noun_of(Signal signal) { return signal == Signal::traces ? "span" : "log record"; }

Settings read_settings(const std::optional<std::string>& output, const Variables& variables) {
  Settings settings;
  if (output && output->empty()) throw UsageError("-o has an empty value");
  std::optional<std::string> url;
  if (output && is_meant_as_url(filter::trim(*output))) {
    url = filter::trim(*output);
  } else {
    settings.path = output;
  }
  settings.resource = pairs_in(variable(variables, "OTEL_RESOURCE_ATTRIBUTES"));
  if (const Variable name = variable(variables, "OTEL_SERVICE_NAME"))
    settings.resource["service.name"] = name.value;
  for (const Signal signal : kSignals) {
    SignalSettings& own = settings.signals.at(static_cast<std::size_t>(signal));
    own = read_batching(signal, variables);
    if (own.is_on && !settings.path) read_http_settings(own, signal, url, variables);
  }
  if (std::ranges::any_of(settings.signals, &SignalSettings::is_on)) return settings;
  throw UsageError(
      output ? "OTEL_TRACES_EXPORTER and OTEL_LOGS_EXPORTER are both 'none', so there "
               "is nothing to send"
             : "-o FILE or -o URL is required, unless OTEL_EXPORTER_OTLP_ENDPOINT is set");
}

}  // namespace lookback::otlp
