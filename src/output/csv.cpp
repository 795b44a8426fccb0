#include "output/csv.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/escape.hpp"
#include "model/render.hpp"
#include "output/flat_values.hpp"
#include "output/json_value.hpp"

namespace lookback::output {
namespace {

// Every row pays a comma for each.
constexpr std::size_t kMaxValueColumns = 200;

// A spreadsheet would run it. Some pass over white space first.
bool looks_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  return text.starts_with('\t') ||
         (first != std::string_view::npos &&
          std::string_view("=+-@").find(text[first]) != std::string_view::npos);
}

bool is_plain_number(const Value& value) {
  switch (value.shape()) {
    case Shape::boolean:
    case Shape::duration:
      return true;
    case Shape::unsigned_int:
    case Shape::signed_int:
      return !value.label();
    case Shape::real:
      return std::isfinite(value.as_real());
    default:
      return false;
  }
}

void append_value_cell(base::ByteBuffer& out, const Value& value) {
  base::JsonWriter json(out);
  if (is_plain_number(value)) return write_value(json, value);
  if (value.shape() == Shape::text) return append_csv_text(out, value.as_text());
  append_csv_text(out, plain_text(value));
}

std::string folded(const Stack* stack) {
  std::string text;
  for (const Stack* at = stack; at != nullptr; at = at->caller) {
    text.append(at == stack ? "" : " < ").append(at->frame->function);
  }
  return text;
}

}  // namespace

void append_csv_text(base::ByteBuffer& out, std::string_view text) {
  const bool needs_quotes = text.find_first_of("\",;\t\n") != std::string_view::npos;
  if (needs_quotes) out.put('"');
  if (looks_like_formula(text)) out.put('\'');
  for (std::size_t at = 0; (at = text.find_first_of("\"\t\n")) != std::string_view::npos;) {
    base::append_for_terminal(out, text.substr(0, at));
    if (text[at] == '"') out.put('"');
    out.put(text[at]);
    text.remove_prefix(at + 1);
  }
  base::append_for_terminal(out, text);
  if (needs_quotes) out.put('"');
}

CsvWriter::CsvWriter(int fd, const std::vector<const EventType*>& types) : output_(fd) {
  base::ByteBuffer& out = output_.buffer();
  out.append("time,time_ns,source,pid,tid,process,thread,channel,kind,name,level,id,duration_ns,");
  out.append("message,stack,truncated");
  for (const EventType* type : types) {
    for (const std::string& name : flat_names(*type, "fields.")) {
      if (columns_.size() < kMaxValueColumns && columns_.emplace(name, columns_.size()).second) {
        out.put(',');
        append_csv_text(out, name);
      }
    }
  }
  out.append(",other");
  output_.end_line();
  cells_.resize(columns_.size() + 1);
}

void CsvWriter::write(const Record& record) {
  append_fixed_cells(record);
  append_value_cells(record);
  output_.end_line();
}

void CsvWriter::append_fixed_cells(const Record& record) {
  base::ByteBuffer& out = output_.buffer();
  const EventType& type = *record.type;
  const auto cell = [&out]() -> base::ByteBuffer& {
    out.put(',');
    return out;
  };
  const base::SplitTime time(record.time);
  if (time.seconds != second_) {
    second_ = time.seconds;
    second_text_ = time.second_text();
  }
  out.append(second_text_);
  base::append_fraction(out, time.nanoseconds);
  out.put('Z');
  base::append_number(cell(), base::nanoseconds_of(record.time));
  append_csv_text(cell(), record.source != nullptr ? std::string_view(record.source->name) : "");
  const Origin& origin = *record.origin;
  cell().append(origins_.get(origin, [&origin](base::ByteBuffer& text) {
    text.append(fmt::format("{},{}", origin.pid, origin.tid));
    for (const std::string* name : {&origin.process, &origin.thread, &origin.channel}) {
      text.put(',');
      append_csv_text(text, *name);
    }
  }));
  cell().append(name_of(type.kind));
  append_csv_text(cell(), type.name);
  cell().append(name_of(type.level));
  cell();
  if (type.pairing == Pairing::id) base::append_number(out, record.span);
  cell();
  if (record.duration) base::append_number(out, record.duration->count());
  append_csv_text(cell(), type.kind == Kind::log ? message_of(record) : "");
  append_csv_text(cell(), folded(record.stack));
  cell().append(record.truncated ? "true" : "");
}

void CsvWriter::append_value_cells(const Record& record) {
  const std::vector<Place>& places = places_.get(*record.type, [&] {
    std::vector<Place> made;
    for (const std::string& name : flat_names(*record.type, "fields.")) {
      const auto found = columns_.find(name);
      made.push_back({found != columns_.end() ? found->second : columns_.size(), name});
    }
    return made;
  });
  base::ByteBuffer other;
  base::JsonWriter json(other);
  auto place = places.begin();
  for_each_flat_value(record, [&](const Value& value) {
    if (place->column < columns_.size()) {
      append_value_cell(cells_[place->column], value);
    } else {
      if (other.size() == 0) json.open();
      write_value(json.key(place->name), value);
    }
    ++place;
  });
  if (other.size() != 0) {
    json.close();
    append_csv_text(cells_.back(), other.text());
  }
  for (base::ByteBuffer& cell : cells_) {
    output_.buffer().put(',');
    output_.buffer().append(cell.bytes());
    cell.clear();
  }
}

}  // namespace lookback::output
