#include "stream/selection_filter.hpp"

#include <iterator>
#include <optional>

#include <lookback/value.hpp>

#include "filter/evaluate.hpp"

namespace lookback::stream {
namespace {

// Leaves `route` as it was if there is none.
bool find_route(const std::vector<Field>& fields, std::string_view path,
                std::vector<std::size_t>& route) {
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (fields[index].key == path) {
      route.push_back(index);
      return true;
    }
  }
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const std::optional<std::string_view> rest = filter::path_within(path, fields[index].key);
    if (rest && fields[index].shape == Shape::structure) {
      route.push_back(index);
      if (find_route(fields[index].members, *rest, route)) {
        return true;
      }
      route.pop_back();
    }
  }
  return false;
}

RecordFilter::Binding bind_name(const filter::Name& name, const EventType& type) {
  using From = RecordFilter::Binding::From;
  RecordFilter::Binding binding{.builtin = name.builtin, .wants_label = name.wants_label};
  if (name.scope == filter::Scope::builtin) {
    binding.from = From::builtin;
  } else if (name.scope != filter::Scope::context &&
             find_route(type.fields, name.path, binding.route)) {
    binding.from = From::fields;
  } else if (name.scope != filter::Scope::field &&
             find_route(type.context, name.path, binding.route)) {
    binding.from = From::context;
  } else if (name.scope == filter::Scope::either && name.path == "message" &&
             type.kind == Kind::log) {
    binding.from = From::message;
  }
  return binding;
}

filter::Operand builtin_operand(filter::Builtin builtin, const Record& record) {
  using filter::Operand;
  switch (builtin) {
    case filter::Builtin::name:
      return Operand::of_text(record.type->name);
    case filter::Builtin::pid:
      return Operand::of_unsigned(record.origin->pid);
    case filter::Builtin::tid:
      return Operand::of_unsigned(record.origin->tid);
    case filter::Builtin::level:
      return Operand::of_unsigned(static_cast<std::uint64_t>(record.type->level));
    case filter::Builtin::duration:
      return record.duration ? Operand::of_signed(record.duration->count()) : Operand::missing();
    case filter::Builtin::none:
      break;
  }
  return Operand::missing();
}

filter::Operand value_operand(const Value& value) {
  using filter::Operand;
  switch (value.shape()) {
    case Shape::boolean:
    case Shape::unsigned_int:
      return Operand::of_unsigned(value.as_unsigned());
    case Shape::signed_int:
    case Shape::duration:
      return Operand::of_signed(value.as_signed());
    case Shape::pointer:
      return Operand::of_pointer(value.as_unsigned());
    case Shape::real:
      return value.field().size == sizeof(float)
                 ? Operand::of_float(static_cast<float>(value.as_real()))
                 : Operand::of_real(value.as_real());
    case Shape::text:
    case Shape::bytes:
      return value.is_null() ? Operand::null() : Operand::of_text(value.as_text());
    case Shape::array:
    case Shape::structure:
      break;
  }
  return Operand::missing();
}

filter::Operand routed_operand(const Values& values, const RecordFilter::Binding& binding) {
  Value value = *std::next(values.begin(), static_cast<std::ptrdiff_t>(binding.route.front()));
  for (std::size_t depth = 1; depth < binding.route.size(); ++depth) {
    value = *std::next(value.members().begin(), static_cast<std::ptrdiff_t>(binding.route[depth]));
  }
  const filter::Operand operand = value_operand(value);
  if (binding.wants_label && operand.is_integer() && !value.field().labels.empty()) {
    return operand.with_label(value.label().value_or(""));
  }
  return operand;
}

}  // namespace

RecordFilter::Bindings RecordFilter::bind(const EventType& type) {
  known_.add(type);
  if (type.kind == Kind::log) {
    known_.fields.insert("message");
  }
  Bindings bindings;
  for (std::size_t index = 0; index < program().name_count(); ++index) {
    bindings.push_back(bind_name(program().name(index), type));
  }
  return bindings;
}

bool RecordFilter::accepts(const Record& record, const Bindings& bindings) const {
  std::optional<std::string> message;
  return filter::evaluate(program(), [&](std::size_t name) {
    const Binding& binding = bindings[name];
    switch (binding.from) {
      case Binding::From::builtin:
        return builtin_operand(binding.builtin, record);
      case Binding::From::fields:
        return routed_operand(fields_of(record), binding);
      case Binding::From::context:
        return routed_operand(context_of(record), binding);
      case Binding::From::message:
        if (!message) {
          message = message_of(record);
        }
        return filter::Operand::of_text(*message);
      case Binding::From::nowhere:
        break;
    }
    return filter::Operand::missing();
  });
}

}  // namespace lookback::stream
