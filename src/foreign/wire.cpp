#include "foreign/wire.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "model/payload.hpp"

namespace lookback::foreign {

void Outbox::begin(Tag tag) {
  bytes_.commit(bytes_.data() + finished_);  // drops a message that an exception broke off
  put(tag);
  put(std::uint32_t{0});
}

void Outbox::put_text(std::string_view text) {
  put(static_cast<std::uint32_t>(text.size()));
  bytes_.append(text);
}

void Outbox::put_origin(const Origin& origin) {
  put(origin.pid);
  put_text(origin.process);
  put_text(origin.channel);
}

void Outbox::put_type(const EventType& type) {
  put_text(type.name);
  put(type.level);
  put_fields(type.context);
  put_fields(type.fields);
}

void Outbox::put_fields(const std::vector<Field>& fields) {
  put(fields.size());
  for (const Field& field : fields) {
    put_text(field.key);
    put(field.shape);
    put(field.size);
    put(field.hex);
    put(field.counted);
    put(field.count);
    put(field.is_list);
    put(field.labels.size());
    for (const Label& label : field.labels) {
      put_text(label.name);
      put(label.value);
      put(label.more);
    }
    put_fields(field.members);
  }
}

void Outbox::finish() {
  constexpr std::size_t kBatch = 32 * 1024;  // half a pipe, so that both ends can work at once
  base::store(bytes_.data() + finished_ + sizeof(Tag),
              static_cast<std::uint32_t>(bytes_.size() - finished_ - kMessageHead));
  finished_ = bytes_.size();
  if (finished_ >= kBatch) flush();
}

void Outbox::send(Tag tag, std::string_view sentence) {
  begin(tag);
  put_text(sentence);
  finish();
  flush();
}

void Outbox::flush() {
  for (ByteView rest = bytes_.bytes().first(std::exchange(finished_, 0)); !rest.empty();) {
    const ssize_t written = write(pipe_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    if (written > 0) rest = rest.subspan(static_cast<std::size_t>(written));
  }
  bytes_.clear();
}

ByteView Message::take_bytes(std::size_t size) {
  is_sound = is_sound && size <= rest.size();
  return is_sound ? std::exchange(rest, rest.subspan(size)).first(size) : ByteView{};
}

std::string Message::take_text() {
  return std::string(base::text_of(take_bytes(take<std::uint32_t>())));
}

Origin Message::take_origin() {
  return {.pid = take<std::uint32_t>(), .process = take_text(), .channel = take_text()};
}

EventType Message::take_type() {
  return {.name = take_text(),
          .level = take<Level>(),
          .context = take_fields(0),
          .fields = take_fields(0)};
}

std::vector<Field> Message::take_fields(int depth) {
  is_sound = is_sound && depth <= model::kMaxNesting + 2;
  std::vector<Field> fields;
  for (auto left = take<std::size_t>(); left > 0 && is_sound; --left) {
    Field& field = fields.emplace_back();
    field.key = take_text();
    field.shape = take<Shape>();
    field.size = take<std::uint8_t>();
    field.hex = take<std::uint8_t>() != 0;
    field.counted = take<Counted>();
    field.count = take<std::uint32_t>();
    field.is_list = take<std::uint8_t>() != 0;
    for (auto labels = take<std::size_t>(); labels > 0 && is_sound; --labels) {
      field.labels.push_back({take_text(), take<std::int64_t>(), take<std::uint64_t>()});
    }
    field.members = take_fields(depth + 1);
  }
  return fields;
}

}  // namespace lookback::foreign
