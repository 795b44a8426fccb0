#include "output/rows.hpp"

#include <fmt/format.h>

#include "base/durations.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"
#include "model/views.hpp"
#include "output/flat_values.hpp"
#include "output/json_value.hpp"
#include "state/functions.hpp"

namespace lookback::output {
namespace {

enum : std::uint8_t { kEvents = 1, kSpans = 2, kSamples = 4, kWaits = 8, kAll = 15 };

constexpr ColumnInfo kColumns[] = {
    {Column::time_ns, "time_ns", "BIGINT", kAll},
    {Column::source, "source", "VARCHAR", kAll},
    {Column::pid, "pid", "BIGINT", kAll},
    {Column::tid, "tid", "BIGINT", kAll},
    {Column::process, "process", "VARCHAR", kAll},
    {Column::thread, "thread", "VARCHAR", kAll},
    {Column::channel, "channel", "VARCHAR", kAll},
    {Column::name, "name", "VARCHAR", kAll},
    {Column::level, "level", "VARCHAR", kAll},
    {Column::kind, "kind", "VARCHAR", kEvents | kWaits},
    {Column::message, "message", "VARCHAR", kEvents},
    {Column::value, "value", "DOUBLE", kEvents},
    {Column::duration_ns, "duration_ns", "BIGINT", kSpans | kWaits},
    {Column::id, "id", "VARCHAR", kSpans},
    {Column::missing, "missing", "VARCHAR", kSpans | kWaits},
    {Column::span_id, "span_id", "BIGINT", kSpans | kWaits},
    {Column::parent_id, "parent_id", "BIGINT", kSpans | kWaits},
    {Column::event, "event", "VARCHAR", kSamples},
    {Column::period, "period", "BIGINT", kSamples},
    {Column::call, "call", "VARCHAR", kWaits},
    {Column::object, "object", "VARCHAR", kWaits},
    {Column::function, "function", "VARCHAR", kSamples | kWaits},
    {Column::holder_tid, "holder_tid", "BIGINT", kWaits},
    {Column::holder_function, "holder_function", "VARCHAR", kWaits},
    {Column::integers, "integers", "MAP(VARCHAR, BIGINT)", kAll},
    {Column::reals, "reals", "MAP(VARCHAR, DOUBLE)", kAll},
    {Column::texts, "texts", "MAP(VARCHAR, VARCHAR)", kAll},
    {Column::stack, "stack", "VARCHAR[]", kAll},
    {Column::truncated, "truncated", "BOOLEAN", kAll},
};

void set_unless_empty(TableRow& row, Column column, std::string_view text) {
  if (!text.empty()) row.set_text(column, text);
}

void fill_event(TableRow& row, const Record& record) {
  const EventType& type = *record.type;
  row.set_text(Column::kind, name_of(type.kind));
  if (type.kind == Kind::log && row.wants(Column::message))
    row.set_text(Column::message, message_of(record));
  if (type.kind != Kind::counter || type.fields.empty()) return;
  const Value value = *fields_of(record).begin();
  row.set_real(Column::value, real_of(value));
}

void fill_span(TableRow& row, const Record& record, const state::Kin* kin) {
  if (record.duration) {
    row.set_integer(Column::duration_ns, record.duration->count());
  } else {
    row.set_text(Column::missing, record.type->kind == Kind::begin ? "end" : "begin");
  }
  if (kin != nullptr && kin->number != 0)
    row.set_integer(Column::span_id, static_cast<std::int64_t>(kin->number));
  if (kin != nullptr && kin->parent)
    row.set_integer(Column::parent_id, static_cast<std::int64_t>(*kin->parent));
}

void fill_wait(TableRow& row, const Record& record) {
  const std::optional<model::WaitBegin> wait = model::wait_begin_of(record);
  if (!wait) return;
  row.set_text(Column::kind, model::name_of_wait(wait->kind));
  set_unless_empty(row, Column::call, wait->call);
  set_unless_empty(row, Column::object,
                   wait->name.empty() && wait->address != 0 ? fmt::format("{:#x}", wait->address)
                                                            : std::string(wait->name));
  set_unless_empty(row, Column::function, state::own_function(record.stack));
  if (wait->holder_tid) row.set_integer(Column::holder_tid, *wait->holder_tid);
  set_unless_empty(row, Column::holder_function, wait->holder_function);
}

void fill_sample(TableRow& row, const Record& record) {
  const std::optional<model::Sample> sample = model::sample_of(record);
  if (!sample) return;
  set_unless_empty(row, Column::event, sample->event);
  row.set_integer(Column::period, static_cast<std::int64_t>(sample->period & INT64_MAX));
  if (record.stack != nullptr)
    set_unless_empty(row, Column::function, record.stack->frame->function);
}

}  // namespace

std::string_view table_name(Table table) {
  static constexpr std::array<std::string_view, kTables.size()> kNames{"events", "spans", "samples",
                                                                       "waits"};
  return kNames.at(static_cast<std::size_t>(table));
}

std::span<const Table> tables_of(const Record& record) {
  static constexpr std::array kOfWait{Table::spans, Table::waits};
  if (record.type->pairing != Pairing::none)
    return std::span(kOfWait).first(model::role_of(record) == model::Role::wait ? 2 : 1);
  const Table table = record.type->kind == Kind::sample ? Table::samples : Table::events;
  return std::span(kTables).subspan(static_cast<std::size_t>(table), 1);
}

std::vector<ColumnInfo> columns_of(Table table) {
  std::vector<ColumnInfo> columns;
  for (const ColumnInfo& column : kColumns) {
    if ((column.tables >> static_cast<unsigned>(table) & 1) != 0) columns.push_back(column);
  }
  return columns;
}

std::string_view column_name(Column column) {
  return kColumns[static_cast<std::size_t>(column)].name;
}

// Spark has no unsigned integers.
Column map_of(const Value& value) {
  if (fits_int64(value)) return Column::integers;
  return value.shape() == Shape::real ? Column::reals : Column::texts;
}

void RowFiller::fill(TableRow& row, Table table, const Record& record, const state::Kin* kin,
                     std::string_view source) {
  const Origin& origin = *record.origin;
  row.set_integer(Column::time_ns, base::nanoseconds_of(model::start_of(record)));
  set_unless_empty(row, Column::source, source);
  row.set_integer(Column::pid, origin.pid);
  row.set_integer(Column::tid, origin.tid);
  set_unless_empty(row, Column::process, origin.process);
  set_unless_empty(row, Column::thread, origin.thread);
  set_unless_empty(row, Column::channel, origin.channel);
  set_unless_empty(row, Column::name, record.type->name);
  row.set_text(Column::level, name_of(record.type->level));
  if (table == Table::events) fill_event(row, record);
  if (table == Table::samples) fill_sample(row, record);
  if (table == Table::spans || table == Table::waits) fill_span(row, record, kin);
  if (table == Table::spans && record.type->pairing == Pairing::id)
    row.set_text(Column::id, std::to_string(record.span));
  if (table == Table::waits) fill_wait(row, record);
  for (const Column map : {Column::integers, Column::reals, Column::texts}) {
    if (row.wants(map)) fill_map(row, map, record);
  }
  if (record.stack != nullptr && row.wants(Column::stack)) {
    json_.clear();
    base::JsonWriter json(json_);
    write_stack(json, record.stack);
    row.set_json(Column::stack, json_.text());
  }
  row.set_boolean(Column::truncated,
                  record.truncated || (record.stack != nullptr && record.stack->truncated));
}

const std::vector<std::string>& RowFiller::keys_of(const EventType& type) {
  return keys_.get(type, [&type] { return flat_names(type, ""); });
}

void RowFiller::fill_map(TableRow& row, Column map, const Record& record) {
  json_.clear();
  base::JsonWriter json(json_);
  json.open();
  auto key = keys_of(*record.type).begin();
  for_each_flat_value(record, [&](const Value& value) {
    const std::string& name = *key++;
    if (map_of(value) != map) return;
    if (map == Column::integers) {
      json.add(name, value.as_signed());
    } else if (map == Column::reals || value.shape() == Shape::text) {
      write_value(json.key(name), value);
    } else {
      json.add(name, plain_text(value));
    }
  });
  json.close();
  row.set_json(map, json_.text());
}

}  // namespace lookback::output
