// A filter, applied to records.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "filter/bytecode.hpp"
#include "filter/compile.hpp"

namespace lookback::stream {

class RecordFilter {
 public:
  // Where the value of one name is found in the records of one type.
  struct Binding {
    enum class From : std::uint8_t { nowhere, builtin, fields, context, message };

    From from = From::nowhere;
    filter::Builtin builtin = filter::Builtin::none;
    bool wants_label = false;
    std::vector<std::size_t> route{};  // the position of a field, then of a member at each depth
  };
  using Bindings = std::vector<Binding>;

  // Throws UsageError for a mistake in `text`.
  explicit RecordFilter(std::string_view text) : bytecode_(filter::compile(text)) {}

  // Called once for each type.
  Bindings bind(const EventType& type);

  // `bindings` are those of the record's type.
  [[nodiscard]] bool accepts(const Record& record, const Bindings& bindings) const;

  // One sentence for each name that none of the types bound so far has.
  [[nodiscard]] std::vector<std::string> unknown_names() const {
    return filter::unknown_names(bytecode_, known_);
  }

  [[nodiscard]] filter::Program program() const {
    return filter::Program::already_verified(bytecode_.data());
  }

 private:
  std::vector<std::byte> bytecode_;
  filter::KnownKeys known_;
};

}  // namespace lookback::stream
