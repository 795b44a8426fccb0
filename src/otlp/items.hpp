// A record as one of OTLP's spans or log records, and a batch of those as a request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "otlp/message.hpp"
#include "otlp/trees.hpp"
#include "output/caches.hpp"

namespace lookback::otlp {

// What is known about a record beside its own values.
struct Facts {
  TreePlace place;
  Time from{};
  Time until{};
  std::string failure{};  // how its process ended, if that left it open
  std::string verdict{};
  bool is_in_cut_tree = false;
};

// Empty for what OTLP's spans and logs have no place for, such as a sample or a counter.
std::optional<Signal> signal_of(const state::Interval& interval);

class ItemWriter {
 public:
  explicit ItemWriter(Encoding encoding) : out_(encoding) {}

  // These give the fields of a message, for request_of().
  std::string span(const Record& record, const Facts& facts);
  std::string log(const Record& record, const Facts& facts);
  std::string resource(const Origin& origin, std::string_view host, const Pairs& given);

 private:
  void add_context(const SpanContext& context, std::uint32_t first_number);
  void add_attributes(Key key, const Record& record, const Facts& facts);

  MessageWriter out_;
  output::TypeCache<std::vector<std::string>> names_;
};

struct Group {
  std::string resource;
  std::vector<std::string> items{};
};

std::string request_of(Signal signal, Encoding encoding, const std::vector<Group>& groups);

}  // namespace lookback::otlp
