#include "export/json.hpp"

#include <utility>

#include <fmt/format.h>

#include <lookback/branch.hpp>
#include <lookback/value.hpp>

#include "export/caches.hpp"
#include "export/digits.hpp"
#include "export/escape.hpp"
#include "export/json_value.hpp"
#include "model/profiling.hpp"
#include "model/render.hpp"

namespace lookback::exporting {
namespace {

using model::ByteBuffer;

void append_text_member(ByteBuffer& out, std::string_view key, std::string_view text) {
  out.append(",\"");
  out.append(key);
  out.append("\":");
  append_json_string(out, text);
}

void append_origin_members(ByteBuffer& out, const Origin& origin) {
  out.append(R"(,"pid":)");
  append_number(out, origin.pid);
  out.append(R"(,"tid":)");
  append_number(out, origin.tid);
  if (!origin.process.empty()) append_text_member(out, "process", origin.process);
  if (!origin.thread.empty()) append_text_member(out, "thread", origin.thread);
  if (!origin.channel.empty()) append_text_member(out, "channel", origin.channel);
}

void append_branch_end(ByteBuffer& out, std::string_view key, const BranchEnd& end) {
  out.append(fmt::format(R"(,"{}":{{"address":"{:#x}")", key, end.address));
  if (end.frame != nullptr) append_text_member(out, "function", end.frame->function);
  if (end.frame != nullptr && !end.frame->file.empty()) {
    append_text_member(out, "file", end.frame->file);
    out.append(R"(,"line":)");
    append_number(out, end.frame->line);
  }
  out.put('}');
}

// What all records of one type have in common.
struct TypeJson {
  explicit TypeJson(const EventType& type) {
    append_text_member(members, "kind", name_of(type.kind));
    append_text_member(members, "name", type.name);
    append_text_member(members, "level", name_of(type.level));
    if (type.kind == Kind::log && !type.file.empty()) {
      append_text_member(members, "file", type.file);
      members.append(R"(,"line":)");
      append_number(members, type.line);
    }
    if (type.is_untimed) members.append(R"(,"untimed":true)");
    members.append(R"(,"fields":{)");
    if (type.kind == Kind::counter || type.kind == Kind::lost) return;  // they have their own keys

    for (const Field& field : type.fields) {
      ByteBuffer& key = keys.emplace_back();
      if (keys.size() > 1) key.put(',');
      append_json_string(key, field.key);
      key.put(':');
    }
  }

  ByteBuffer members;            // up to the brace that opens "fields"
  std::vector<ByteBuffer> keys;  // what goes before each value in "fields"
};

}  // namespace

class JsonPrinter::Lines {
 public:
  explicit Lines(int fd) : output_(fd) {}

  void write(const Record& record, std::string_view cursor) {
    ByteBuffer& out = output_.buffer();
    append_time(record.time);
    out.append(origins_.get(*record.origin, [&record](ByteBuffer& text) {
      append_origin_members(text, *record.origin);
    }));
    if (record.source != nullptr) append_text_member(out, "source", record.source->name);
    append_type_and_fields(record);
    append_members_of_kind(record);
    if (!record.type->context.empty()) {
      out.append(R"(,"context":)");
      append_json_object(out, context_of(record));
    }
    if (record.type->has_stack && record.type->kind != Kind::branch) {
      out.append(R"(,"stack":)");
      append_json_stack(out, record.stack);
    }
    if (record.truncated || (record.stack != nullptr && record.stack->truncated)) {
      out.append(R"(,"truncated":true)");
    }
    if (record.seq) {
      out.append(R"(,"seq":)");
      append_number(out, *record.seq);
    }
    if (!cursor.empty()) append_text_member(out, "cursor", cursor);
    out.put('}');
    output_.end_line();
  }

  void flush() { output_.flush(); }

 private:
  void append_time(Time time) {
    const SplitTime split(time);
    if (split.seconds != second_) [[unlikely]] {
      second_ = split.seconds;
      second_text_ = R"({"time":")" + split.second_text();
    }
    ByteBuffer& out = output_.buffer();
    out.append(second_text_);
    append_fraction(out, split.nanoseconds);
    out.append(R"(Z","time_ns":)");
    append_number(out, model::nanoseconds_of(time));
  }

  void append_type_and_fields(const Record& record) {
    ByteBuffer& out = output_.buffer();
    const TypeJson& type = types_.get(*record.type, [&record] { return TypeJson(*record.type); });
    out.append(type.members.bytes());
    Values::Iterator value = fields_of(record).begin();
    for (const ByteBuffer& key : type.keys) {
      out.append(key.bytes());
      append_json_value(out, *value++);
    }
    out.put('}');
  }

  void append_members_of_kind(const Record& record) {
    ByteBuffer& out = output_.buffer();
    const EventType& type = *record.type;
    if (type.pairing == Pairing::id) {
      out.append(R"(,"id":")");
      append_number(out, record.span);
      out.put('"');
    }
    if (record.duration) {
      out.append(R"(,"duration_ns":)");
      append_number(out, record.duration->count());
    }
    if (type.kind == Kind::counter && !type.fields.empty()) {
      out.append(R"(,"value":)");
      append_json_value(out, *fields_of(record).begin());
    } else if (type.kind == Kind::log) {
      message_.clear();
      model::append_message(message_, record);
      append_text_member(out, "message", message_);
    } else if (type.kind == Kind::branch) {
      const Branch branch = branch_of(record);
      append_branch_end(out, "from", branch.from);
      append_branch_end(out, "to", branch.to);
    } else if (type.kind == Kind::sched) {
      append_text_member(out, "state", model::text_in(record, "state"));
    } else if (type.kind == Kind::lost) {
      const Loss loss = loss_of(record);
      out.append(R"(,"count":)");
      append_number(out, loss.count);
      out.append(R"(,"until_ns":)");
      append_number(out, model::nanoseconds_of(loss.until));
      append_text_member(out, "cause", loss.cause);
    }
  }

  Output output_;
  TypeCache<TypeJson> types_;
  OriginCache origins_;
  std::optional<std::int64_t> second_;
  std::string second_text_;
  std::string message_;
};

JsonPrinter::JsonPrinter(int fd) : lines_(std::make_unique<Lines>(fd)) {}
JsonPrinter::~JsonPrinter() = default;

void JsonPrinter::write(const Record& record, std::string_view cursor) {
  lines_->write(record, cursor);
}

void JsonPrinter::flush() { lines_->flush(); }

}  // namespace lookback::exporting
