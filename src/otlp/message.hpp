// One writer for both of OTLP's encodings, so that each message is described once.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "otlp/settings.hpp"
#include "output/protobuf.hpp"

namespace lookback::otlp {

// A field of a message, as the two encodings name it.
struct Key {
  std::uint32_t number;
  std::string_view name;
};

class MessageWriter {
 public:
  explicit MessageWriter(Encoding encoding);
  MessageWriter(const MessageWriter&) = delete;
  MessageWriter& operator=(const MessageWriter&) = delete;

  // `fill()` writes the fields of the inner message.
  template <typename Fill>
  void message(Key key, Fill fill) {
    open(key, /*is_item=*/false);
    fill();
    close();
  }
  // `fill()` calls item() with the same key for each element.
  template <typename Fill>
  void list(Key key, Fill fill) {
    if (is_json_) json_.key(key.name).open_array();
    fill();
    if (is_json_) json_.close_array();
  }
  template <typename Fill>
  void item(Key key, Fill fill) {
    open(key, /*is_item=*/true);
    fill();
    close();
  }
  // Inside a list: an item whose fields another writer has written.
  void copy_item(Key key, std::string_view fields);

  void text(Key key, std::string_view value);
  void id(Key key, std::span<const std::uint64_t> words);
  void time(Key key, Time value);
  void choice(Key key, std::uint32_t value);
  void flags(Key key, std::uint32_t value);
  void integer(Key key, std::int64_t value);
  void real(Key key, double value);
  void boolean(Key key, bool value);

  // The fields written so far, in JSON without their braces. The writer then starts anew.
  std::string take();

 private:
  void open(Key key, bool is_item);
  void close();

  bool is_json_;
  base::ByteBuffer text_;
  base::JsonWriter json_{text_};
  std::string bytes_;
  std::deque<output::Message> open_;  // each points to the one before
};

}  // namespace lookback::otlp
