#include "sources/probes/parameters.hpp"

#include <dwarf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <span>

namespace lookback::sources {
namespace {

constexpr std::array<std::string_view, 6> kArgumentRegisters{"%di", "%si", "%dx",
                                                             "%cx", "%r8", "%r9"};
constexpr std::string_view kResultRegister = "%ax";
constexpr std::int64_t kWord = 8;

std::optional<Dwarf_Die> referred(Dwarf_Die die, unsigned key) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, key, &attribute), &target) == nullptr)
    return std::nullopt;
  return target;
}

// Without typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  std::optional<Dwarf_Die> type = referred(die, DW_AT_type);
  if (!type || dwarf_peel_type(&*type, &*type) != 0) return std::nullopt;
  return type;
}

Dwarf_Word number_of(Dwarf_Die die, unsigned key) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr_integrate(&die, key, &attribute), &number);
  return number;
}

std::string_view name_of(Dwarf_Die die) {
  const char* const name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

std::vector<Dwarf_Die> children_of(Dwarf_Die parent, int tag) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die die;
  if (dwarf_child(&parent, &die) != 0) return children;
  do {
    if (dwarf_tag(&die) == tag) children.push_back(die);
  } while (dwarf_siblingof(&die, &die) == 0);
  return children;
}

void add_labels(Dwarf_Die enumeration, Field& field) {
  for (const Dwarf_Die& each : children_of(enumeration, DW_TAG_enumerator)) {
    // Compilers differ in how wide they store a value, so it is cut to the type's own size.
    const int unused = 64 - 8 * field.size;
    const std::uint64_t high = number_of(each, DW_AT_const_value) << unused;
    field.labels.push_back(
        {std::string(name_of(each)), field.shape == Shape::signed_int
                                         ? static_cast<std::int64_t>(high) >> unused
                                         : static_cast<std::int64_t>(high >> unused)});
  }
}

// Nothing for a structure, and for a number of more than 64 bits.
std::optional<Field> field_for(std::optional<Dwarf_Die> type) {
  const int tag = type ? dwarf_tag(&*type) : 0;
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
      tag == DW_TAG_rvalue_reference_type) {
    const std::optional<Dwarf_Die> to = type_of(*type);
    if (tag == DW_TAG_pointer_type && to && name_of(*to) == "char") return Field{"", Shape::text};
    return Field{"", Shape::pointer, 8};
  }
  if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) return std::nullopt;
  const Dwarf_Word size = number_of(*type, DW_AT_byte_size);
  if (size > 8 || !std::has_single_bit(size)) return std::nullopt;
  Field field{"", Shape::unsigned_int, static_cast<std::uint8_t>(size)};
  const Dwarf_Word encoding = number_of(type_of(*type).value_or(*type), DW_AT_encoding);
  if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char) field.shape = Shape::signed_int;
  if (encoding == DW_ATE_boolean && tag == DW_TAG_base_type && size == 1)
    field.shape = Shape::boolean;
  if (encoding == DW_ATE_float) field.shape = Shape::real;
  if (encoding == DW_ATE_complex_float || (encoding == DW_ATE_float && size < 4))
    return std::nullopt;
  if (tag == DW_TAG_enumeration_type) add_labels(*type, field);
  return field;
}

std::span<const Dwarf_Op> expression_at(Dwarf_Die die, unsigned key, std::uint64_t address) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&die, key, &attribute) == nullptr ||
      dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1) {
    return {};
  }
  return {operations, count};
}

std::string in_memory(std::int64_t offset, std::string_view base) {
  return fmt::format("{:+}({})", offset, base);
}

// As the source declares them. A copy that the compiler has made may lack some, or reorder them.
std::vector<Dwarf_Die> declared_parameters(Dwarf_Die function) {
  return children_of(referred(function, DW_AT_abstract_origin).value_or(function),
                     DW_TAG_formal_parameter);
}

class Parameters {
 public:
  Parameters(ProbedFile& file, std::uint64_t start)
      : file_(file), start_(start), function_(file.debug_info().function_at(start)) {
    if (function_) declared_ = declared_parameters(*function_);
  }

  // Nothing if it is only in place after the function's prologue.
  std::optional<ProbeValue> at_entry(const WantedValue& wanted, std::uint64_t entry) {
    const std::optional<std::size_t> place = place_of(wanted);
    if (!place) return by_position(wanted);
    const Field field = field_of(wanted, declared_[*place]);
    const auto location = location_of(*place, entry);
    if (holds_at_entry(*place, location))
      return ProbeValue{fetch_for(wanted, location, entry, field), field};
    const std::optional<std::string> passed = passed_in(*place);
    return passed ? std::optional(ProbeValue{*passed, field}) : std::nullopt;
  }

  // Only unoptimised code is sure to have stored every argument by then.
  std::uint64_t end_of_prologue(const WantedValue& needed_for) {
    Dwarf_Addr* addresses = nullptr;
    const int count =
        is_unoptimised() ? dwarf_entry_breakpoints(&function_.value(), &addresses) : 0;
    const std::unique_ptr<Dwarf_Addr, void (*)(void*)> owner(addresses, std::free);
    if (count < 1 || addresses[0] <= start_ || !file_.call_frames().frame_address_at(addresses[0]))
      throw Error(fmt::format("where '{}' is passed is unknown, or out of a probe's reach",
                              needed_for.name));
    return addresses[0];
  }

  ProbeValue after_prologue(const WantedValue& wanted, std::uint64_t address) {
    const std::optional<std::size_t> place = place_of(wanted);
    if (!place) throw Error(fmt::format("it has no parameter '{}'", wanted.name));
    const Field field = field_of(wanted, declared_[*place]);
    return {fetch_for(wanted, location_of(*place, address), address, field), field};
  }

  [[nodiscard]] std::optional<ProbeValue> result(const WantedValue* wanted) const {
    std::optional<Field> field =
        function_ ? field_for(type_of(*function_)) : Field{"", Shape::pointer, 8};
    // A returned char* need not be a string, and a copy may have been made to return nothing.
    if (field && field->shape == Shape::text) field = Field{"", Shape::pointer, 8};
    if (wanted == nullptr && may_have_lost_result()) return std::nullopt;
    if (wanted != nullptr && wanted->type && (!field || wanted->type->size <= field->size))
      field = wanted->type;
    if (!field || field->shape == Shape::real || is_copy()) {
      if (wanted == nullptr) return std::nullopt;
      throw Error("it has no result that a probe can read");
    }
    field->key = wanted != nullptr ? wanted->key : "result";
    return ProbeValue{std::string(kResultRegister), *field};
  }

 private:
  [[nodiscard]] bool is_copy() const {
    if (function_ && number_of(*function_, DW_AT_calling_convention) == DW_CC_nocall) return true;
    const std::string_view symbol = file_.symbols().symbol_at(start_);
    return symbol.find(".isra") != std::string_view::npos ||
           symbol.find(".constprop") != std::string_view::npos ||
           symbol.find(".argprom") != std::string_view::npos ||
           symbol.find(".specialized") != std::string_view::npos;
  }

  // Among the declared ones. Nothing for a position in a function without DWARF, or past its last.
  [[nodiscard]] std::optional<std::size_t> place_of(const WantedValue& wanted) const {
    const auto named = std::ranges::find(declared_, wanted.name, name_of);
    if (named != declared_.end()) return named - declared_.begin();
    const std::optional<std::size_t> position = wanted.position();
    if (position) return *position < declared_.size() ? position : std::nullopt;
    if (!function_) {
      throw Error(
          fmt::format("it has no DWARF to say what '{}' is. Install its debug package, or give a "
                      "position and a "
                      "type, as in '{}=arg0:str' or 'arg1:i32'",
                      wanted.name, wanted.name));
    }
    throw Error(fmt::format("it has no parameter named '{}', only ({})", wanted.name,
                            fmt::join(parameter_names(file_, start_), ", ")));
  }

  [[nodiscard]] ProbeValue by_position(const WantedValue& wanted) const {
    if (is_copy())
      throw Error("it is a copy that the compiler has made, whose arguments may have moved");
    const std::size_t position = wanted.position().value();
    Field field = wanted.type.value_or(Field{"", Shape::pointer, 8});
    field.key = wanted.key;
    return {nth_integer(position), field};
  }

  static std::string nth_integer(std::size_t position) {
    if (position < kArgumentRegisters.size()) return std::string(kArgumentRegisters.at(position));
    return in_memory(kWord * static_cast<std::int64_t>(position - kArgumentRegisters.size() + 1),
                     "%sp");
  }

  static Field field_of(const WantedValue& wanted, Dwarf_Die parameter) {
    std::optional<Field> field = field_for(type_of(parameter));
    if (!field)
      throw Error(
          fmt::format("'{}' is no integer, real, enumeration, pointer or C string", wanted.name));
    if (wanted.type && (wanted.type->size <= field->size || field->shape == Shape::text))
      field = wanted.type;
    field->key = wanted.key;
    return *field;
  }

  // The entry that says where this copy of the function has the parameter.
  [[nodiscard]] std::optional<Dwarf_Die> own_entry(std::size_t place) const {
    for (const Dwarf_Die& each : children_of(function_.value(), DW_TAG_formal_parameter)) {
      if (referred(each, DW_AT_abstract_origin).value_or(each).addr == declared_[place].addr)
        return each;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::span<const Dwarf_Op> location_of(std::size_t place,
                                                      std::uint64_t address) const {
    const std::optional<Dwarf_Die> entry = own_entry(place);
    return entry ? expression_at(*entry, DW_AT_location, address) : std::span<const Dwarf_Op>();
  }

  // One place for the whole function may be the one to which its prologue moves the argument.
  [[nodiscard]] bool holds_at_entry(std::size_t place, std::span<const Dwarf_Op> location) const {
    if (location.size() != 1) return true;
    const Dwarf_Op& where = location.front();
    if (where.atom == DW_OP_fbreg) return is_in_callers_frame(where);
    Dwarf_Die entry = own_entry(place).value();
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    if (dwarf_formblock(dwarf_attr(&entry, DW_AT_location, &attribute), &block) != 0) return true;
    if (where.atom < DW_OP_reg0 || where.atom > DW_OP_reg31 || is_unoptimised() ||
        producer().find("-fno-var-tracking") != std::string_view::npos) {
      return false;
    }
    const std::optional<std::string> name = register_place(where.atom - DW_OP_reg0);
    return !name || std::ranges::count(kArgumentRegisters, *name) != 0;
  }

  [[nodiscard]] std::string_view producer() const {
    Dwarf_Die function = function_.value();
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char* const text = dwarf_formstring(
        dwarf_attr(dwarf_diecu(&function, &unit, nullptr, nullptr), DW_AT_producer, &attribute));
    return text != nullptr ? text : "";
  }

  // Clang takes unused arguments and results from such a function, and keeps its name.
  [[nodiscard]] bool may_be_trimmed() const {
    if (!function_ || producer().find("clang") == std::string_view::npos || is_unoptimised())
      return false;
    Dwarf_Die function = *function_;
    return dwarf_hasattr_integrate(&function, DW_AT_external) == 0;
  }

  // From version 15 on, it says when it has.
  [[nodiscard]] bool may_have_lost_result() const {
    constexpr std::string_view kVersion = "clang version ";
    constexpr long kFirstToSay = 15;
    if (!may_be_trimmed()) return false;
    const std::size_t at = producer().find(kVersion);
    return at == std::string_view::npos ||
           std::strtol(producer().substr(at + kVersion.size()).data(), nullptr, 10) < kFirstToSay;
  }

  [[nodiscard]] bool has_frame_base_at_call() const {
    const auto base = expression_at(function_.value(), DW_AT_frame_base, start_);
    return base.size() == 1 && base[0].atom == DW_OP_call_frame_cfa;
  }

  [[nodiscard]] bool is_in_callers_frame(const Dwarf_Op& offset) const {
    return has_frame_base_at_call() && static_cast<std::int64_t>(offset.number) >= 0;
  }

  // By the calling convention, which is simple for as long as only numbers and pointers are passed.
  [[nodiscard]] std::optional<std::string> passed_in(std::size_t place) const {
    const std::optional<Dwarf_Die> returned = type_of(function_.value());
    if (is_copy() || (returned && !field_for(returned))) return std::nullopt;
    std::size_t integers = 0;
    for (std::size_t at = 0; at <= place; ++at) {
      const std::optional<Field> field = field_for(type_of(declared_[at]));
      if (!field || (at == place && field->shape == Shape::real)) return std::nullopt;
      if (may_be_trimmed() && location_of(at, start_).empty()) return std::nullopt;
      integers += field->shape != Shape::real ? 1U : 0U;
    }
    // Further reals would be on the stack, between the integers.
    constexpr std::size_t kRealRegisters = 8;
    return place + 1 - integers <= kRealRegisters ? std::optional(nth_integer(integers - 1))
                                                  : std::nullopt;
  }

  // Every argument then has one place in the frame, for the whole function.
  [[nodiscard]] bool is_unoptimised() const {
    const std::string_view flags = producer();
    if (const std::size_t level = flags.rfind(" -O"); level != std::string_view::npos)
      return flags.substr(level).starts_with(" -O0");
    // GCC lists its flags. Clang doesn't, but describes the calls only of optimised code.
    Dwarf_Die function = function_.value();
    return flags.starts_with("GNU") || (dwarf_hasattr(&function, DW_AT_call_all_calls) == 0 &&
                                        dwarf_hasattr(&function, DW_AT_GNU_all_call_sites) == 0);
  }

  std::optional<symbols::FrameAddress> frame_base_at(std::uint64_t address) {
    if (has_frame_base_at_call()) return file_.call_frames().frame_address_at(address);
    const auto base = expression_at(function_.value(), DW_AT_frame_base, address);
    if (base.size() != 1 || base[0].atom < DW_OP_reg0 || base[0].atom > DW_OP_reg31)
      return std::nullopt;
    return symbols::FrameAddress{static_cast<std::size_t>(base[0].atom - DW_OP_reg0), 0};
  }

  // Clang describes a bool so: a register's value, masked or converted to a narrower type.
  static bool is_narrowed_register(std::span<const Dwarf_Op> location) {
    const auto narrows = [](const Dwarf_Op& step) {
      return step.atom == DW_OP_and || step.atom == DW_OP_convert ||
             (step.atom == DW_OP_constu && step.number % 256 == 255);
    };
    const Dwarf_Op& first = location.front();
    return first.atom >= DW_OP_breg0 && first.atom <= DW_OP_breg31 && first.number == 0 &&
           location.back().atom == DW_OP_stack_value &&
           std::ranges::all_of(location.subspan(1, location.size() - 2), narrows);
  }

  std::string fetch_for(const WantedValue& wanted, std::span<const Dwarf_Op> location,
                        std::uint64_t address, const Field& field) {
    if (location.empty())
      throw Error(fmt::format("the compiler has optimised '{}' away", wanted.name));
    const Dwarf_Op& first = location.front();
    const auto offset = static_cast<std::int64_t>(first.number);
    std::optional<std::string> place;
    if (location.size() != 1) {
      if (field.shape == Shape::boolean && is_narrowed_register(location))
        place = register_place(first.atom - DW_OP_breg0);
    } else if (first.atom >= DW_OP_reg0 && first.atom <= DW_OP_reg31) {
      place = register_place(first.atom - DW_OP_reg0);
    } else if (first.atom >= DW_OP_breg0 && first.atom <= DW_OP_breg31) {
      if (const auto base = register_place(first.atom - DW_OP_breg0))
        place = in_memory(offset, *base);
    } else if (const auto frame =
                   first.atom == DW_OP_fbreg ? frame_base_at(address) : std::nullopt) {
      if (const auto base = register_place(frame->base))
        place = in_memory(frame->offset + offset, *base);
    }
    if (place) return *place;
    throw Error(fmt::format(
        "'{}' is {}, so a probe can't read it", wanted.name,
        field.shape == Shape::real ? "in a floating-point register" : "a constant or is computed"));
  }

  ProbedFile& file_;
  std::uint64_t start_;
  std::optional<Dwarf_Die> function_;
  std::vector<Dwarf_Die> declared_;
};

}  // namespace

std::optional<std::string> register_place(std::uint64_t number) {
  constexpr std::array<std::string_view, 8> kFirst{"%ax", "%dx", "%cx", "%bx",
                                                   "%si", "%di", "%bp", "%sp"};
  constexpr std::uint64_t kCount = 16;
  if (number < kFirst.size()) return std::string(kFirst.at(number));
  return number < kCount ? std::optional(fmt::format("%r{}", number)) : std::nullopt;
}

std::vector<std::string> parameter_names(ProbedFile& file, std::uint64_t start) {
  std::vector<std::string> names;
  if (const auto function = file.debug_info().function_at(start)) {
    for (const Dwarf_Die& each : declared_parameters(*function))
      if (name_of(each) != "__in_chrg" && name_of(each) != "__vtt_parm")
        names.push_back(name_of(each).empty() ? fmt::format("arg{}", names.size())
                                              : std::string(name_of(each)));
  }
  return names;
}

EntryValues find_values(ProbedFile& file, std::uint64_t start, const FunctionCode& code,
                        const std::vector<WantedValue>& wanted) {
  Parameters parameters(file, start);
  std::vector<WantedValue> arguments = wanted;
  std::erase_if(arguments,
                [](const WantedValue& each) { return each.name == WantedValue::kResult; });
  const auto result = std::ranges::find(wanted, WantedValue::kResult, &WantedValue::name);
  EntryValues found{arguments.empty() ? code.cheap_entry : code.entry};
  found.result = parameters.result(result != wanted.end() ? &*result : nullptr);
  for (const WantedValue& each : arguments) {
    if (auto value = parameters.at_entry(each, code.entry)) {
      found.values.push_back(std::move(*value));
      continue;
    }
    found.address = parameters.end_of_prologue(each);
    found.values.clear();
    for (const WantedValue& again : arguments)
      found.values.push_back(parameters.after_prologue(again, found.address));
    break;
  }
  return found;
}

}  // namespace lookback::sources
