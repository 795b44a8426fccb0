#include "ctf/stack_table.hpp"

#include <initializer_list>

#include "ctf/cursor.hpp"
#include "ctf/layout.hpp"

namespace lookback::ctf {
namespace {

constexpr std::uint8_t kTextTag = 1;
constexpr std::uint8_t kFrameTag = 2;
constexpr std::uint8_t kStackTag = 3;

void put_entry(model::ByteBuffer& out, std::uint8_t tag,
               std::initializer_list<std::uint64_t> numbers) {
  out.put(tag);
  for (std::uint64_t number : numbers) {
    for (; number >= 0x80; number >>= 7) out.put(static_cast<std::uint8_t>(number | 0x80));
    out.put(static_cast<std::uint8_t>(number));
  }
}

bool take_number(Cursor& in, std::uint64_t& number) {
  number = 0;
  std::uint8_t byte = 0;
  for (unsigned shift = 0; shift < 64 && in.take(byte); shift += 7) {
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Takes a number and gives what it stands for.
template <typename T>
bool take_reference(Cursor& in, const std::vector<T>& table, T& value) {
  std::uint64_t number = 0;
  if (!take_number(in, number) || number >= table.size()) return false;
  value = table[number];
  return true;
}

class StackParser {
 public:
  explicit StackParser(std::vector<const Stack*>& stacks) : stacks_(stacks) {}

  bool parse_block(Cursor in) {
    for (std::uint8_t tag = 0; in.take(tag);) {
      const bool sound = (tag == kTextTag && take_text(in)) ||
                         (tag == kFrameTag && take_frame(in)) ||
                         (tag == kStackTag && take_stack(in));
      if (!sound) return false;
    }
    return true;
  }

 private:
  bool take_text(Cursor& in) {
    std::uint64_t length = 0;
    ByteView text;
    if (!take_number(in, length) || !in.take_bytes(length, text)) return false;
    texts_.push_back(model::text_of(text));
    return true;
  }

  bool take_frame(Cursor& in) {
    Frame frame;
    for (std::string_view* text : {&frame.function, &frame.file, &frame.module, &frame.build_id}) {
      if (!take_reference(in, texts_, *text)) return false;
    }
    std::uint64_t line = 0;
    std::uint64_t inlined = 0;
    if (!take_number(in, line) || !take_number(in, frame.offset) || !take_number(in, inlined)) {
      return false;
    }
    frame.line = static_cast<std::uint32_t>(line);
    frame.inlined = inlined != 0;
    frames_.push_back(&intern(frame));
    return true;
  }

  bool take_stack(Cursor& in) {
    Stack stack;
    std::uint64_t truncated = 0;
    if (!take_reference(in, frames_, stack.frame) || stack.frame == nullptr ||
        !take_reference(in, stacks_, stack.caller) || !take_number(in, truncated)) {
      return false;
    }
    stack.truncated = truncated != 0;
    stacks_.push_back(&intern(stack));
    return true;
  }

  std::vector<std::string_view> texts_{std::string_view()};
  std::vector<const Frame*> frames_{nullptr};
  std::vector<const Stack*>& stacks_;
};

template <typename Map>
std::uint32_t next_number(const Map& numbered) {
  return static_cast<std::uint32_t>(numbered.size() + 1);
}

}  // namespace

std::uint32_t StackTableWriter::number_of(const Stack* stack) {
  std::uint32_t number = 0;
  std::vector<const Stack*> missing;
  for (; stack != nullptr; stack = stack->caller) {
    if (const auto known = stacks_.find(stack); known != stacks_.end()) {
      number = known->second;
      break;
    }
    missing.push_back(stack);
  }
  if (missing.empty()) return number;
  for (auto at = missing.rbegin(); at != missing.rend(); ++at) {
    put_entry(entries_, kStackTag, {add_frame(*(*at)->frame), number, (*at)->truncated ? 1U : 0U});
    number = next_number(stacks_);
    stacks_.emplace(*at, number);
  }
  write_block();
  return number;
}

std::uint32_t StackTableWriter::add_text(std::string_view text) {
  if (text.empty()) return 0;
  const auto [entry, is_new] = texts_.try_emplace(text, next_number(texts_));
  if (is_new) {
    put_entry(entries_, kTextTag, {text.size()});
    entries_.append(text);
  }
  return entry->second;
}

std::uint32_t StackTableWriter::add_frame(const Frame& frame) {
  const auto [entry, is_new] = frames_.try_emplace(&frame, next_number(frames_));
  if (is_new) {
    put_entry(entries_, kFrameTag,
              {add_text(frame.function), add_text(frame.file), add_text(frame.module),
               add_text(frame.build_id), frame.line, frame.offset, frame.inlined ? 1U : 0U});
  }
  return entry->second;
}

void StackTableWriter::write_block() {
  model::ByteBuffer block;
  block.put(static_cast<std::uint32_t>(entries_.size()));
  block.put(checksum(entries_.bytes()));
  block.append(entries_.bytes());
  entries_.clear();
  if (!file_) file_.emplace(path_);
  file_->append(block.bytes());
}

StackTable parse_stacks(ByteView bytes) {
  StackTable table;
  StackParser parser(table.by_number);
  for (Cursor in(bytes); !in.at_end() && !table.damaged && !table.ends_short;) {
    std::uint32_t size = 0;
    std::uint64_t sum = 0;
    ByteView block;
    table.ends_short = !in.take(size) || !in.take(sum) || !in.take_bytes(size, block);
    table.damaged =
        !table.ends_short && (checksum(block) != sum || !parser.parse_block(Cursor(block)));
  }
  return table;
}

}  // namespace lookback::ctf
