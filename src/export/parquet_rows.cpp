#include "export/parquet_rows.hpp"

#include "export/digits.hpp"
#include "export/escape.hpp"
#include "export/flat_values.hpp"
#include "export/json_value.hpp"
#include "model/profiling.hpp"
#include "model/render.hpp"

namespace lookback::exporting {
namespace {

model::ByteBuffer& column(model::ByteBuffer& out, std::string_view name) {
  out.append(",\"");
  out.append(name);
  out.append("\":");
  return out;
}

// An empty text is left out, and so is NULL.
void text_column(model::ByteBuffer& out, std::string_view name, std::string_view text) {
  if (!text.empty()) append_json_string(column(out, name), text);
}

// DuckDB reads "nan" and "inf" as those doubles.
void append_double(model::ByteBuffer& out, const Value& value) {
  value.shape() == Shape::real ? append_json_value(out, value)
                               : append_number(out, value.as_real());
}

// Spark has no unsigned integers.
bool fits_bigint(const Value& value) {
  const Shape shape = value.shape();
  if (value.label()) return false;
  return shape == Shape::boolean || shape == Shape::signed_int || shape == Shape::duration ||
         (shape == Shape::unsigned_int && value.as_signed() >= 0);
}

void append_as_text(model::ByteBuffer& out, const Value& value) {
  if (value.shape() == Shape::text) return append_json_value(out, value);
  std::string text;
  model::append_value(text, value);
  append_json_string(out, text);
}

void append_own_columns(model::ByteBuffer& out, const Record& record) {
  const EventType& type = *record.type;
  if (table_of(record) == Table::events) text_column(out, "kind", name_of(type.kind));
  if (type.pairing == Pairing::id) text_column(out, "id", std::to_string(record.span));
  if (record.duration) {
    append_number(column(out, "duration_ns"), record.duration->count());
  } else if (type.pairing != Pairing::none) {
    text_column(out, "missing", type.kind == Kind::begin ? "end" : "begin");
  } else if (type.kind == Kind::log) {
    append_json_string(column(out, "message"), message_of(record));
  } else if (type.kind == Kind::counter && !type.fields.empty()) {
    append_double(column(out, "value"), *fields_of(record).begin());
  } else if (type.kind == Kind::sample) {
    text_column(out, "event", model::text_in(record, "on"));
    append_number(column(out, "period"), model::number_in(record, "period") & INT64_MAX);
    if (record.stack != nullptr) text_column(out, "function", record.stack->frame->function);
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
      "duration_ns: 'BIGINT', id: 'VARCHAR', missing: 'VARCHAR'",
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

void RowWriter::append(model::ByteBuffer& out, const Record& record, std::string_view source) {
  out.append(R"({"time_ns":)");
  append_number(out, model::nanoseconds_of(model::start_of(record)));
  text_column(out, "source", source);
  const Origin& origin = *record.origin;
  out.append(origins_.get(origin, [&origin](model::ByteBuffer& text) {
    append_number(column(text, "pid"), origin.pid);
    append_number(column(text, "tid"), origin.tid);
    text_column(text, "process", origin.process);
    text_column(text, "thread", origin.thread);
    text_column(text, "channel", origin.channel);
  }));
  text_column(out, "name", record.type->name);
  text_column(out, "level", name_of(record.type->level));
  append_own_columns(out, record);
  append_maps(out, record);
  if (record.stack != nullptr) append_json_stack(column(out, "stack"), record.stack);
  const bool is_cut = record.truncated || (record.stack != nullptr && record.stack->truncated);
  column(out, "truncated").append(is_cut ? "true}\n" : "false}\n");
}

void RowWriter::append_maps(model::ByteBuffer& out, const Record& record) {
  auto name = names_.get(*record.type, [&record] { return flat_names(*record.type, ""); }).begin();
  const auto entry = [&name](model::ByteBuffer& map) -> model::ByteBuffer& {
    if (map.size() != 0) map.put(',');
    append_json_string(map, *name++);
    map.put(':');
    return map;
  };
  for_each_flat_value(record, [&](const Value& value) {
    if (fits_bigint(value)) return append_number(entry(integers_), value.as_signed());
    if (value.shape() == Shape::real) return append_json_value(entry(reals_), value);
    append_as_text(entry(texts_), value);
  });
  const auto finish = [&out](std::string_view title, model::ByteBuffer& map) {
    column(out, title).put('{');
    out.append(map.bytes());
    out.put('}');
    map.clear();
  };
  finish("integers", integers_);
  finish("reals", reals_);
  finish("texts", texts_);
}

}  // namespace lookback::exporting
