#include "otlp/reply.hpp"

#include <charconv>

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "filter/text.hpp"

namespace lookback::otlp {
namespace {

Reply from_protobuf(bool is_success, std::string_view body) {
  using protozero::pbf_wire_type;
  Reply reply;
  // A partial success and a status both have a number and then a message.
  const auto read = [&reply](protozero::pbf_reader fields) {
    while (fields.next()) {
      if (fields.tag() == 1 && fields.wire_type() == pbf_wire_type::varint) {
        reply.rejected = fields.get_uint64();
      } else if (fields.tag() == 2 && fields.wire_type() == pbf_wire_type::length_delimited) {
        reply.message = fields.get_string();
      } else {
        fields.skip();
      }
    }
  };
  protozero::pbf_reader whole(body.data(), body.size());
  if (!is_success) {
    read(whole);
  } else if (whole.next(1, pbf_wire_type::length_delimited)) {
    read(whole.get_message());
  }
  return reply;
}

Reply from_json(bool is_success, std::string_view body) {
  const nlohmann::json whole = nlohmann::json::parse(body);
  if (!is_success) return {.message = whole.at("message").get<std::string>()};
  const auto partial = whole.find("partialSuccess");
  if (partial == whole.end() || partial->is_null()) return {};
  Reply reply{.message = partial->contains("errorMessage")
                             ? partial->at("errorMessage").get<std::string>()
                             : ""};
  for (const char* const key : {"rejectedSpans", "rejectedLogRecords"}) {
    const auto count = partial->find(key);
    if (count == partial->end()) continue;
    if (!count->is_string()) {
      reply.rejected = count->is_number_unsigned() ? count->get<std::uint64_t>() : 0;
      continue;
    }
    const auto& digits = count->get_ref<const std::string&>();
    std::from_chars(digits.data(), digits.data() + digits.size(), reply.rejected);
  }
  return reply;
}

Reply parse_whole(bool is_success, std::string_view content_type, std::string_view body) {
  if (body.empty()) return {};
  try {
    if (content_type.find("protobuf") != std::string_view::npos)
      return from_protobuf(is_success, body);
    if (content_type.find("json") != std::string_view::npos) return from_json(is_success, body);
  } catch (const protozero::exception&) {
    return {.is_understood = false};
  } catch (const nlohmann::json::exception&) {
    return {.message = std::string(body), .is_understood = false};
  }
  return {.message = std::string(body), .is_understood = false};
}

}  // namespace

Reply parse_reply(bool is_success, std::string_view content_type, std::string_view body) {
  constexpr std::size_t kLongestMessage = 300;
  Reply reply = parse_whole(is_success, content_type, body);
  if (!is_success) reply.rejected = 0;
  const std::string_view message = filter::trim(reply.message);
  reply.message = std::string(message.substr(0, kLongestMessage)) +
                  (message.size() > kLongestMessage ? "..." : "");
  return reply;
}

}  // namespace lookback::otlp
