#include "output/json.hpp"

#include <utility>

#include <fmt/format.h>

#include <lookback/branch.hpp>
#include <lookback/value.hpp>

#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/escape.hpp"
#include "model/builtin.hpp"
#include "model/render.hpp"
#include "model/views.hpp"
#include "output/caches.hpp"
#include "output/json_value.hpp"

namespace lookback::output {
namespace {

using base::ByteBuffer;

void add_branch_end(base::JsonWriter& json, const BranchEnd& end) {
  json.open().add("address", fmt::format("{:#x}", end.address));
  if (end.frame != nullptr) json.add("function", end.frame->function);
  if (end.frame != nullptr && !end.frame->file.empty())
    json.add("file", end.frame->file).add("line", end.frame->line);
  json.close();
}

// What all records of one type have in common.
struct TypeJson {
  explicit TypeJson(const EventType& type) {
    members.put(',');
    base::JsonWriter json(members);
    json.add("kind", name_of(type.kind)).add("name", type.name).add("level", name_of(type.level));
    if (type.kind == Kind::log && !type.file.empty())
      json.add("file", type.file).add("line", type.line);
    if (type.is_untimed) json.add("untimed", true);
    json.key("fields").open();
    if (type.kind == Kind::counter || type.kind == Kind::lost) return;  // they have their own keys
    for (const Field& field : type.fields) {
      ByteBuffer& key = keys.emplace_back();
      if (keys.size() > 1) key.put(',');
      base::JsonWriter(key).key(field.key);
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
    base::JsonWriter json(out);
    const ByteView writer = origins_.get(*record.origin, [&record](ByteBuffer& text) {
      text.put(',');
      base::JsonWriter members(text);
      add_thread(members, *record.origin);
      members.add_unless_empty("channel", record.origin->channel);
    });
    const TypeJson& type = types_.get(*record.type, [&record] { return TypeJson(*record.type); });
    // Through a pointer of its own, which needs no store and no load between the parts.
    std::byte* at =
        store_time(out.room(kLongestTime + writer.size() + type.members.size()), record.time);
    at = base::copy_bytes(at, writer);
    if (record.source == nullptr) {
      out.commit(base::copy_bytes(at, type.members.bytes()));
    } else {
      out.commit(at);
      json.add("source", record.source->name);
      out.append(type.members.bytes());
    }
    Values::Iterator value = fields_of(record).begin();
    for (const ByteBuffer& key : type.keys) {
      out.append(key.bytes());
      write_value(json, *value++);
    }
    add_members_of_kind(json.close(), record);
    if (!record.type->context.empty()) write_object(json.key("context"), context_of(record));
    if (record.type->has_stack && record.type->kind != Kind::branch)
      write_stack(json.key("stack"), record.stack);
    if (record.truncated || (record.stack != nullptr && record.stack->truncated))
      json.add("truncated", true);
    at = out.room(kLongestEnd + cursor.size());
    if (record.seq) at = base::store_decimal(store_text(at, R"(,"seq":)"), *record.seq);
    if (!cursor.empty())
      at = base::store(store_text(store_text(at, R"(,"cursor":")"), cursor), '"');
    out.commit(base::store(at, '}'));
    output_.end_line();
  }

  void flush() { output_.flush(); }

 private:
  static constexpr std::size_t kLongestTime = 128;
  static constexpr std::size_t kLongestEnd = 64;

  [[gnu::always_inline]] static std::byte* store_text(std::byte* out, std::string_view text) {
    return base::copy_bytes(out, base::bytes_of(text));
  }

  // Opens the object. The text up to the fraction of a second is the same for many records.
  std::byte* store_time(std::byte* out, Time time) {
    const base::SplitTime split(time);
    if (split.seconds != second_) [[unlikely]] {
      second_ = split.seconds;
      second_text_ = R"({"time":")" + split.second_text() + '.';
      count_text_ = R"(Z","time_ns":)" + (split.seconds > 0 ? std::to_string(split.seconds) : "");
    }
    out = base::store_nine_digits(store_text(out, second_text_), split.nanoseconds);
    out = store_text(out, count_text_);
    if (split.seconds > 0) [[likely]]
      return base::store_nine_digits(out, split.nanoseconds);
    return store_text(out, fmt::format_int(base::nanoseconds_of(time)).c_str());
  }

  void add_members_of_kind(base::JsonWriter& json, const Record& record) {
    const EventType& type = *record.type;
    if (type.pairing == Pairing::id) json.add("id", fmt::format_int(record.span).c_str());
    if (record.duration) json.add("duration_ns", *record.duration);
    if (type.kind == Kind::counter && !type.fields.empty()) {
      write_value(json.key("value"), *fields_of(record).begin());
    } else if (type.kind == Kind::log) {
      message_.clear();
      model::append_message(message_, record);
      json.add("message", message_);
    } else if (type.kind == Kind::branch) {
      const Branch branch = branch_of(record);
      add_branch_end(json.key("from"), branch.from);
      add_branch_end(json.key("to"), branch.to);
    } else if (type.kind == Kind::lost) {
      const Loss loss = loss_of(record);
      json.add("count", loss.count).add("until_ns", loss.until).add("cause", loss.cause);
    } else if (const auto change =
                   type.kind == Kind::sched ? model::switch_of(record) : std::nullopt) {
      json.add("state", model::name_of_state(change->state));
    }
  }

  Output output_;
  TypeCache<TypeJson> types_;
  OriginCache origins_;
  std::optional<std::int64_t> second_;
  std::string second_text_;
  std::string count_text_;
  std::string message_;
};

JsonPrinter::JsonPrinter(int fd) : lines_(std::make_unique<Lines>(fd)) {}
JsonPrinter::~JsonPrinter() = default;

void JsonPrinter::write(const Record& record, std::string_view cursor) {
  lines_->write(record, cursor);
}

void JsonPrinter::flush() { lines_->flush(); }

}  // namespace lookback::output
