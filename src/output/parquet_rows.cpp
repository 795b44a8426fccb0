#include "output/parquet_rows.hpp"

#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/escape.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"
#include "model/views.hpp"
#include "output/flat_values.hpp"
#include "output/json_value.hpp"

namespace lookback::output {
namespace {

// Spark has no unsigned integers.
bool fits_bigint(const Value& value) {
  const Shape shape = value.shape();
  if (value.label()) return false;
  return shape == Shape::boolean || shape == Shape::signed_int || shape == Shape::duration ||
         (shape == Shape::unsigned_int && value.as_signed() >= 0);
}

void write_as_text(base::JsonWriter& json, const Value& value) {
  if (value.shape() == Shape::text) return write_value(json, value);
  std::string text;
  model::append_value(text, value);
  json.value(text);
}

// A column that is left out is NULL. DuckDB reads "nan" and "inf" as those doubles.
void add_own_columns(base::JsonWriter& json, const Record& record) {
  const EventType& type = *record.type;
  if (table_of(record) == Table::events) json.add("kind", name_of(type.kind));
  if (type.pairing == Pairing::id) json.add("id", std::to_string(record.span));
  if (record.duration) {
    json.add("duration_ns", *record.duration);
  } else if (type.pairing != Pairing::none) {
    json.add("missing", type.kind == Kind::begin ? "end" : "begin");
  } else if (type.kind == Kind::log) {
    json.add("message", message_of(record));
  } else if (type.kind == Kind::counter && !type.fields.empty()) {
    const Value value = *fields_of(record).begin();
    value.shape() == Shape::real ? write_value(json.key("value"), value)
                                 : void(json.add("value", value.as_real()));
  } else if (const auto sample = model::sample_of(record)) {
    json.add_unless_empty("event", sample->event).add("period", sample->period & INT64_MAX);
    if (record.stack != nullptr) json.add_unless_empty("function", record.stack->frame->function);
  }
}

}  // namespace

std::string_view table_name(Table table) {
  static constexpr std::array<std::string_view, kTables.size()> kNames{"events", "spans",
                                                                       "samples"};
  return kNames.at(static_cast<std::size_t>(table));
}

std::string table_columns(Table table) {
  static constexpr std::array<std::string_view, kTables.size()> kOwn{
      "kind: 'VARCHAR', message: 'VARCHAR', value: 'DOUBLE'",
      "duration_ns: 'BIGINT', id: 'VARCHAR', missing: 'VARCHAR', span_id: 'BIGINT', parent_id: "
      "'BIGINT'",
      "event: 'VARCHAR', period: 'BIGINT', function: 'VARCHAR'"};
  return fmt::format(
      "{{time_ns: 'BIGINT', source: 'VARCHAR', pid: 'BIGINT', tid: 'BIGINT', process: 'VARCHAR', "
      "thread: 'VARCHAR', channel: 'VARCHAR', name: 'VARCHAR', level: 'VARCHAR', {}, "
      "integers: 'MAP(VARCHAR, BIGINT)', reals: 'MAP(VARCHAR, DOUBLE)', "
      "texts: 'MAP(VARCHAR, VARCHAR)', stack: 'VARCHAR[]', truncated: 'BOOLEAN'}}",
      kOwn.at(static_cast<std::size_t>(table)));
}

Table table_of(const Record& record) {
  if (record.type->pairing != Pairing::none) return Table::spans;
  return record.type->kind == Kind::sample ? Table::samples : Table::events;
}

void RowWriter::append(base::ByteBuffer& out, const Record& record, const state::Kin* kin,
                       std::string_view source) {
  base::JsonWriter json(out);
  json.open().add("time_ns", model::start_of(record)).add_unless_empty("source", source);
  json.raw(base::text_of(origins_.get(*record.origin, [&record](base::ByteBuffer& text) {
    base::JsonWriter members(text);
    add_thread(members, *record.origin);
    members.add_unless_empty("channel", record.origin->channel);
  })));
  json.add_unless_empty("name", record.type->name).add("level", name_of(record.type->level));
  add_own_columns(json, record);
  if (kin != nullptr && kin->number != 0) json.add("span_id", kin->number);
  if (kin != nullptr && kin->parent) json.add("parent_id", *kin->parent);
  add_maps(json, record);
  if (record.stack != nullptr) write_stack(json.key("stack"), record.stack);
  json.add("truncated", record.truncated || (record.stack != nullptr && record.stack->truncated))
      .close();
  out.put('\n');
}

void RowWriter::add_maps(base::JsonWriter& json, const Record& record) {
  auto name = names_.get(*record.type, [&record] { return flat_names(*record.type, ""); }).begin();
  base::JsonWriter integers(integers_);
  base::JsonWriter reals(reals_);
  base::JsonWriter texts(texts_);
  for_each_flat_value(record, [&](const Value& value) {
    if (fits_bigint(value)) {
      integers.add(*name++, value.as_signed());
    } else {
      value.shape() == Shape::real ? write_value(reals.key(*name++), value)
                                   : write_as_text(texts.key(*name++), value);
    }
  });
  json.key("integers").open().raw(integers_.text()).close();
  json.key("reals").open().raw(reals_.text()).close();
  json.key("texts").open().raw(texts_.text()).close();
  for (base::ByteBuffer* map : {&integers_, &reals_, &texts_}) map->clear();
}

}  // namespace lookback::output
