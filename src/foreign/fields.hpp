// Turns libbabeltrace2's fields into a payload and, when asked, into its description.
//
// A type here has one layout, where a CTF event has as many as its variants have choices and its
// arrays of anything but numbers have lengths. Those make the event's form, and each form is a
// type.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <babeltrace2/babeltrace.h>

#include "base/bytes.hpp"

namespace lookback::foreign {

// What becomes of the fields that make the form.
enum class Varying : std::uint8_t { typed, as_text };

class Flattener {
 public:
  void start(Varying varying);

  // Adds the members of a structure, which may be null. Describes them if there are `fields`.
  void add_scope(const bt_field* structure, std::vector<Field>* fields);

  [[nodiscard]] ByteView payload() const { return payload_.bytes(); }
  [[nodiscard]] const std::string& form() const { return form_; }
  // In the arrays that make the form.
  [[nodiscard]] std::size_t elements() const { return elements_; }

 private:
  void add_members(const bt_field* structure, int depth, std::vector<Field>* fields);
  void add(const bt_field* value, int depth, const bt_field* previous, Field* field);
  void add_number(const bt_field* value);
  void add_numbers(const bt_field* array, const bt_field* previous, Field* field);
  void add_list(const bt_field* array, int depth, Field* field);
  void add_option(const bt_field* option, int depth, Field* field);
  void add_text(std::string_view text, Field* field);
  void add_to_form(std::uint64_t choice);

  Varying varying_ = Varying::typed;
  base::ByteBuffer payload_;
  std::string form_;
  std::size_t elements_ = 0;
};

}  // namespace lookback::foreign
