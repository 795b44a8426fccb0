#include "buffer/types.hpp"

#include <array>
#include <utility>

#include <lookback/detail/code.hpp>

#include "model/branches.hpp"
#include "model/payload.hpp"
#include "ring/evidence.hpp"
#include "ring/type_entry.hpp"

namespace lookback::buffer {
namespace {

static_assert(ring::kLengthMask == kLengthMask && ring::kLengthNull == kLengthNull &&
              ring::kLengthCut == kLengthCut);

Field scalar_field(unsigned code) {
  Field field;
  field.size = static_cast<std::uint8_t>(ring::scalar_size(code));
  if (code == LOOKBACK_TYPE_BOOL) {
    field.shape = Shape::boolean;
  } else if (code == LOOKBACK_TYPE_F32 || code == LOOKBACK_TYPE_F64) {
    field.shape = Shape::real;
  } else if (code == LOOKBACK_TYPE_POINTER) {
    field.shape = Shape::pointer;
  } else if (code == LOOKBACK_TYPE_DURATION) {
    field.shape = Shape::duration;
  } else {
    field.shape = ring::is_signed(code) ? Shape::signed_int : Shape::unsigned_int;
  }
  return field;
}

std::optional<std::vector<Field>> convert_fields(ring::List list, bool written = true) {
  std::vector<Field> fields;
  for (ring::FieldView view; list.take(view);) {
    if (view.is_written() != written) continue;
    Field& field = fields.emplace_back(scalar_field(view.code));
    field.key = view.key;
    if (view.is_structure()) {
      field.shape = Shape::structure;
      field.members = convert_fields(view.children).value_or(std::vector<Field>{});
    } else if (view.code == LOOKBACK_TYPE_ARRAY) {
      field.shape = Shape::array;
      field.members = {scalar_field(view.element)};
      field.members.front().hex = (view.flags & LOOKBACK_DETAIL_HEX) != 0;
      if ((view.flags & LOOKBACK_DETAIL_FIXED) != 0) field.counted = Counted::by_type;
      if ((view.flags & LOOKBACK_DETAIL_COUNTED) != 0) field.counted = Counted::by_previous;
      field.count = view.length;
    } else if (field.size == 0) {
      field.shape = view.code == LOOKBACK_TYPE_TEXT ? Shape::text : Shape::bytes;
      field.media_type = view.media_type;
    } else if (field.shape == Shape::signed_int || field.shape == Shape::unsigned_int) {
      field.hex = (view.flags & LOOKBACK_DETAIL_HEX) != 0;
      view.each_label([&](std::uint64_t first, std::uint64_t more, std::string_view name) {
        field.labels.push_back({std::string(name), static_cast<std::int64_t>(first), more});
      });
    }
  }
  return list.bytes.sound() ? std::optional(fields) : std::nullopt;
}

struct Meaning {
  Kind kind;
  Pairing pairing = Pairing::none;
  Syntax syntax = Syntax::none;
};

// By the stored kind.
constexpr std::array<Meaning, LOOKBACK_DETAIL_UNTIMED + 1> kMeanings{{
    {Kind::event},
    {Kind::counter},
    {Kind::log, Pairing::none, Syntax::braces},
    {Kind::begin, Pairing::id},
    {Kind::end, Pairing::id},
    {Kind::begin, Pairing::thread},
    {Kind::end, Pairing::thread},
    {Kind::log, Pairing::none, Syntax::printf},
    {Kind::log, Pairing::none, Syntax::printf_dynamic},
    {Kind::event},
    {Kind::event},
}};

}  // namespace

std::optional<std::vector<std::byte>> copy_type_entry(const ring::Catalog& catalog,
                                                      ring::TypeId id) {
  const ring::Entry* const entry = catalog.entry_of(id);
  if (entry == nullptr || entry->type != id || entry->kind != ring::EntryKind::type)
    return std::nullopt;
  const ring::Bytes body = catalog.body_of(*entry);
  std::vector<std::byte> copy(body.begin(), body.end());
  ring::Packer hashed;
  hashed.put_bytes(copy);
  return hashed.hash() == entry->hash ? std::optional(copy) : std::nullopt;
}

StoredType parse_stored_type(ByteView entry) {
  const auto view = ring::parse_type(entry);
  auto fields = view ? convert_fields(view->fields) : std::nullopt;
  if (!fields) return {};
  const Meaning meaning = kMeanings.at(view->kind);
  const std::size_t value_size = fixed_size(*fields).value_or(0);
  const bool is_block = meaning.kind == Kind::event && view->name == detail::code::kBranchName &&
                        view->file.starts_with(detail::code::kBlocksFolder) &&
                        (value_size == 4 || value_size == 8);
  EventType type{std::string(view->name),
                 meaning.kind,
                 view->level,
                 meaning.pairing,
                 meaning.syntax,
                 std::string(meaning.kind == Kind::log || is_block ? view->format : ""),
                 std::string(view->file),
                 view->line};
  type.fields = std::move(*fields);
  type.is_untimed = view->kind == LOOKBACK_DETAIL_UNTIMED;
  if (!model::is_sound(type)) return {};
  StoredType stored{&intern(std::move(type)), ring::lead_size(view->kind)};
  if (const auto size = fixed_size(stored.type->fields))
    stored.fixed_size = stored.lead_size + *size;
  if (is_block) stored.blocks = std::exchange(stored.type, &model::branch_type());
  stored.is_context = view->kind == LOOKBACK_DETAIL_CONTEXT;
  stored.lists_modules = stored.is_context && view->name == ring::kModulesContext;
  stored.is_evidence = stored.is_context && view->name == ring::kEvidenceName;
  stored.needs_rewriting = is_block || stored.is_evidence;
  return stored;
}

std::vector<Field> unwritten_fields(ByteView entry) {
  const auto view = ring::parse_type(entry);
  return (view ? convert_fields(view->fields, false) : std::nullopt).value_or(std::vector<Field>{});
}

const StoredType& TypeTable::learn(ring::TypeId id) {
  const auto index = static_cast<std::size_t>(id);
  if (index >= known_.size()) known_.resize(index + 1);
  if (const auto entry = fetch_(id)) known_[index] = parse_stored_type(*entry);
  return known_[index];
}

const EventType* TypeTable::with_contexts(ring::TypeId id, std::span<const ring::Values> contexts) {
  key_.assign(1, id);
  for (const ring::Values& context : contexts) key_.push_back(context.type);
  const auto [place, is_new] = combined_.try_emplace(key_, nullptr);
  if (!is_new) return place->second;
  EventType type = *(*this)[id].type;
  for (const ring::Values& context : contexts) {
    const StoredType& stored = (*this)[context.type];
    if (!stored.is_context) return nullptr;
    type.has_stack = type.has_stack || stored.lists_modules;
    if (stored.lists_modules) continue;
    type.context.insert(type.context.end(), stored.type->fields.begin(), stored.type->fields.end());
  }
  return place->second = &intern(std::move(type));
}

}  // namespace lookback::buffer
