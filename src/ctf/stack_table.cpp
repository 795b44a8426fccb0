#include "ctf/stack_table.hpp"

#include <algorithm>
#include <deque>
#include <initializer_list>

#include "base/hash.hpp"
#include "ctf/byte_reader.hpp"
#include "ctf/layout.hpp"

namespace lookback::ctf {
namespace {

constexpr std::uint8_t kTextTag = 1;
constexpr std::uint8_t kFrameTag = 2;
constexpr std::uint8_t kStackTag = 3;

constexpr std::uint32_t kBeyondTheCut = UINT32_MAX;
// The writer forgets its stacks when half of these are taken, which bounds it at 16 MiB. A stack
// that comes again is then stored again, under a new number.
constexpr std::size_t kMostSlots = std::size_t{1} << 20;

void put_entry(base::ByteBuffer& out, std::uint8_t tag,
               std::initializer_list<std::uint64_t> numbers) {
  out.put(tag);
  for (std::uint64_t number : numbers) {
    for (; number >= 0x80; number >>= 7) out.put(static_cast<std::uint8_t>(number | 0x80));
    out.put(static_cast<std::uint8_t>(number));
  }
}

bool take_number(ByteReader& in, std::uint64_t& number) {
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
bool take_reference(ByteReader& in, const std::vector<T>& table, T& value) {
  std::uint64_t number = 0;
  if (!take_number(in, number) || number >= table.size()) return false;
  value = table[number];
  return true;
}

class StackParser {
 public:
  StackParser(StackTable& table, model::StackPool* pool) : table_(table), pool_(pool) {}

  bool parse_block(ByteReader in) {
    for (std::uint8_t tag = 0; in.take(tag);) {
      const bool sound = (tag == kTextTag && take_text(in)) ||
                         (tag == kFrameTag && take_frame(in)) ||
                         (tag == kStackTag && take_stack(in));
      if (!sound) return false;
    }
    return true;
  }

 private:
  bool take_text(ByteReader& in) {
    std::uint64_t length = 0;
    ByteView text;
    if (!take_number(in, length) || !in.take_bytes(length, text)) return false;
    texts_.push_back(storage_.emplace_back(base::text_of(text)));
    return true;
  }

  bool take_frame(ByteReader& in) {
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

  bool take_stack(ByteReader& in) {
    Stack stack;
    std::uint64_t caller = 0;
    std::uint64_t truncated = 0;
    if (!take_reference(in, frames_, stack.frame) || stack.frame == nullptr ||
        !take_number(in, caller) || caller > table_.count || !take_number(in, truncated)) {
      return false;
    }
    ++table_.count;
    if (pool_ == nullptr) return true;
    table_.by_number.push_back(pool_->add({stack.frame, table_.by_number[caller], truncated != 0}));
    return true;
  }

  std::vector<std::string_view> texts_{std::string_view()};
  std::vector<const Frame*> frames_{nullptr};
  std::deque<std::string> storage_;
  StackTable& table_;
  model::StackPool* pool_;
};

template <typename Map>
std::uint32_t next_number(const Map& numbered) {
  return static_cast<std::uint32_t>(numbered.size() + 1);
}

}  // namespace

std::uint32_t StackTableWriter::number_of(const Stack* stack) {
  chain_.clear();
  for (const Stack* at = stack; at != nullptr; at = at->caller) chain_.push_back(at->frame);
  std::uint32_t number = 0;
  for (; !chain_.empty(); chain_.pop_back()) {
    if (known_count_ >= known_.size() / 2) make_room();
    const std::uint32_t caller = number == 0 && stack->truncated ? kBeyondTheCut : number;
    Known& known = slot_of(chain_.back(), caller);
    if (known.frame == nullptr) {
      if (stack_count_ + 1 == kBeyondTheCut) {
        throw Error("the trace has as many stacks as it can hold: record with --rotate");
      }
      put_entry(entries_, kStackTag,
                {add_frame(*chain_.back()), number, stack->truncated ? 1U : 0U});
      known = {chain_.back(), caller, ++stack_count_};
      ++known_count_;
    }
    number = known.number;
  }
  if (entries_.size() != 0) write_block();
  return number;
}

StackTableWriter::Known& StackTableWriter::slot_of(const Frame* frame, std::uint32_t caller) {
  for (std::size_t at = base::hash_of(frame, caller);; ++at) {
    Known& known = known_[at & (known_.size() - 1)];
    if (known.frame == nullptr || (known.frame == frame && known.caller == caller)) return known;
  }
}

void StackTableWriter::make_room() {
  if (known_.size() == kMostSlots) {
    std::ranges::fill(known_, Known{});
    known_count_ = 0;
    return;
  }
  std::vector<Known> old(std::max<std::size_t>(2 * known_.size(), 256));
  old.swap(known_);
  for (const Known& known : old) {
    if (known.frame != nullptr) slot_of(known.frame, known.caller) = known;
  }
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
  base::ByteBuffer block;
  block.put(static_cast<std::uint32_t>(entries_.size()));
  block.put(checksum(entries_.bytes()));
  block.append(entries_.bytes());
  entries_.clear();
  if (!file_) file_.emplace(path_);
  file_->append(block.bytes());
}

StackTable read_stacks(InputFile& file, model::StackPool* pool) {
  constexpr std::size_t kHeadSize = sizeof(std::uint32_t) + sizeof(std::uint64_t);
  constexpr std::size_t kReadSize = std::size_t{256} << 10;
  const std::uint64_t file_size = file.size().value_or(0);
  std::vector<std::byte> window;
  std::uint64_t window_at = 0;
  const auto bytes_at = [&](std::uint64_t offset, std::size_t size) -> std::optional<ByteView> {
    if (size > file_size - offset) return std::nullopt;
    if (offset + size > window_at + window.size()) {
      window.resize(std::min(std::max(size, kReadSize), file_size - offset));
      window_at = offset;
      if (!file.read_at(offset, window)) return std::nullopt;
    }
    return ByteView(window).subspan(offset - window_at, size);
  };

  StackTable table;
  StackParser parser(table, pool);
  for (std::uint64_t offset = 0; offset < file_size && !table.damaged;) {
    const auto head = bytes_at(offset, kHeadSize);
    const std::size_t size = head ? kHeadSize + base::load<std::uint32_t>(head->data()) : kHeadSize;
    const auto block = head ? bytes_at(offset, size) : std::nullopt;
    table.ends_short = !block;
    if (!block) break;
    const ByteView entries = block->subspan(kHeadSize);
    table.damaged =
        checksum(entries) != base::load<std::uint64_t>(block->data() + sizeof(std::uint32_t)) ||
        !parser.parse_block(ByteReader(entries));
    offset += size;
  }
  return table;
}

}  // namespace lookback::ctf
