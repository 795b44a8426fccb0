// The tables are trusted as the exception unwinder trusts them: they belong to code that is loaded.
#include "profile/call_frames.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace lookback::profile {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFramePointer = 6;
constexpr std::uint64_t kStackPointer = 7;
#else
constexpr std::uint64_t kFramePointer = 29;
constexpr std::uint64_t kStackPointer = 31;
#endif

// DWARF's operations in expressions.
constexpr std::uint8_t kDeref = 0x06;
constexpr std::uint8_t kPlusConstant = 0x23;
constexpr std::uint8_t kRegisterPlus = 0x70;

class Bytes {
 public:
  explicit Bytes(const void* start) noexcept : at(static_cast<const std::uint8_t*>(start)) {}

  template <class T>
  T take() noexcept {
    T value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  std::uint64_t take_unsigned() noexcept { return take_varint(false); }
  std::int64_t take_signed() noexcept { return static_cast<std::int64_t>(take_varint(true)); }

  // The low half of `encoding` gives the size, and 0x10 makes it relative to its own address.
  std::uint64_t take_pointer(std::uint8_t encoding) noexcept {
    const std::uint64_t base = (encoding & 0x70) == 0x10 ? reinterpret_cast<std::uintptr_t>(at) : 0;
    switch (encoding & 0x0F) {
      case 0x01:
        return base + take_unsigned();
      case 0x02:
        return base + take<std::uint16_t>();
      case 0x03:
        return base + take<std::uint32_t>();
      case 0x09:
        return base + static_cast<std::uint64_t>(take_signed());
      case 0x0A:
        return base + static_cast<std::uint64_t>(take<std::int16_t>());
      case 0x0B:
        return base + static_cast<std::uint64_t>(take<std::int32_t>());
      default:
        return base + take<std::uint64_t>();
    }
  }

  // Steps over a block that starts with its length.
  std::span<const std::uint8_t> take_block() noexcept {
    const std::uint64_t size = take_unsigned();
    return {std::exchange(at, at + size), size};
  }

  const std::uint8_t* at;

 private:
  std::uint64_t take_varint(bool is_signed) noexcept {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = *at++;
      if (shift < 64) value |= (byte & 0x7F) << shift;
      if ((byte & 0x80) != 0) continue;
      return is_signed && (byte & 0x40) != 0 && shift < 57 ? value | UINT64_MAX << (shift + 7)
                                                           : value;
    }
  }
};

// What the entries of many functions have in common.
struct Common {
  explicit Common(const std::uint8_t* start) noexcept {
    Bytes bytes(start);
    const auto size = bytes.take<std::uint32_t>();
    end = bytes.at + size;
    bytes.take<std::uint32_t>();
    const auto version = bytes.take<std::uint8_t>();
    const auto* letter = reinterpret_cast<const char*>(bytes.at);
    while (*bytes.at++ != 0) {
    }
    code_unit = bytes.take_unsigned();
    data_unit = bytes.take_signed();
    return_register = version == 1 ? bytes.take<std::uint8_t>() : bytes.take_unsigned();
    has_extras = *letter == 'z';
    if (has_extras) read_extras(letter + 1, Bytes(bytes.take_block().data()));
    instructions = bytes.at;
  }

  void read_extras(const char* letter, Bytes extras) noexcept {
    for (; *letter != '\0'; ++letter) {
      if (*letter == 'R') encoding = extras.take<std::uint8_t>();
      if (*letter == 'L') extras.take<std::uint8_t>();
      if (*letter == 'P') extras.take_pointer(extras.take<std::uint8_t>());
      if (*letter == 'S') is_signal = true;
    }
  }

  const std::uint8_t* instructions;
  const std::uint8_t* end;
  std::uint64_t code_unit;
  std::int64_t data_unit;
  std::uint64_t return_register;
  std::uint8_t encoding = 0;
  bool has_extras;
  bool is_signal = false;
};

struct Saved {
  enum class How : std::uint8_t { unchanged, undefined, at_cfa, at_frame_pointer, elsewhere };
  How how = How::unchanged;
  std::int32_t offset = 0;
};

struct Row {
  std::uint32_t cfa_register = 0;
  std::int64_t cfa_offset = 0;
  std::span<const std::uint8_t> cfa_expression{};
  Saved frame_pointer{};
  Saved return_address{};
};

// Runs the instructions that build a function's table, up to the row of one address.
class RowFinder {
 public:
  RowFinder(const Common& common, std::uint64_t start, std::uint64_t address) noexcept
      : common_(common), location_(start), address_(address) {}

  bool run(const std::uint8_t* instructions, const std::uint8_t* end) noexcept {
    for (Bytes bytes(instructions); bytes.at < end && location_ <= address_;) {
      if (!apply(bytes.take<std::uint8_t>(), bytes)) return false;
    }
    return true;
  }

  void keep_as_initial() noexcept { initial_ = row_; }
  [[nodiscard]] const Row& row() const noexcept { return row_; }

 private:
  using How = Saved::How;

  void set(std::uint64_t number, How how, std::int64_t units = 0) noexcept {
    const Saved saved{how, static_cast<std::int32_t>(units * common_.data_unit)};
    if (number == kFramePointer) row_.frame_pointer = saved;
    if (number == common_.return_register) row_.return_address = saved;
  }

  void restore(std::uint64_t number) noexcept {
    if (number == kFramePointer) row_.frame_pointer = initial_.frame_pointer;
    if (number == common_.return_register) row_.return_address = initial_.return_address;
  }

  bool apply(std::uint8_t code, Bytes& bytes) noexcept {
    const std::uint8_t low = code & 0x3F;
    if (code >= 0xC0) {
      restore(low);
    } else if (code >= 0x80) {
      set(low, How::at_cfa, static_cast<std::int64_t>(bytes.take_unsigned()));
    } else if (code >= 0x40) {
      location_ += low * common_.code_unit;
    } else {
      return apply_to_flow(code, bytes) || apply_to_cfa(code, bytes) ||
             apply_to_register(code, bytes);
    }
    return true;
  }

  bool apply_to_flow(std::uint8_t code, Bytes& bytes) noexcept {
    switch (code) {
      case 0x00:  // nop
      case 0x2D:  // the return address is signed, and is masked anyway
        return true;
      case 0x01:
        location_ = bytes.take_pointer(common_.encoding);
        return true;
      case 0x02:
        location_ += bytes.take<std::uint8_t>() * common_.code_unit;
        return true;
      case 0x03:
        location_ += bytes.take<std::uint16_t>() * common_.code_unit;
        return true;
      case 0x04:
        location_ += bytes.take<std::uint32_t>() * common_.code_unit;
        return true;
      case 0x0A:  // remember_state
        if (depth_ == std::size(remembered_)) return false;
        remembered_[depth_++] = row_;
        return true;
      case 0x0B:  // restore_state
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      case 0x2E:  // args_size
        bytes.take_unsigned();
        return true;
      default:
        return false;
    }
  }

  bool apply_to_cfa(std::uint8_t code, Bytes& bytes) noexcept {
    if (code == 0x0F) {
      row_.cfa_expression = bytes.take_block();
      return true;
    }
    const bool sets_register = code == 0x0C || code == 0x0D || code == 0x12;
    if (sets_register) {
      row_.cfa_register = static_cast<std::uint32_t>(bytes.take_unsigned());
      row_.cfa_expression = {};
    }
    if (code == 0x0C || code == 0x0E)
      row_.cfa_offset = static_cast<std::int64_t>(bytes.take_unsigned());
    if (code == 0x12 || code == 0x13) row_.cfa_offset = bytes.take_signed() * common_.data_unit;
    return sets_register || code == 0x0E || code == 0x13;
  }

  bool apply_to_register(std::uint8_t code, Bytes& bytes) noexcept {
    const std::uint64_t number = bytes.take_unsigned();
    switch (code) {
      case 0x05:
        set(number, How::at_cfa, static_cast<std::int64_t>(bytes.take_unsigned()));
        return true;
      case 0x11:
        set(number, How::at_cfa, bytes.take_signed());
        return true;
      case 0x06:
        restore(number);
        return true;
      case 0x07:
      case 0x08:
        set(number, code == 0x07 ? How::undefined : How::unchanged);
        return true;
      case 0x09:  // in another register
      case 0x14:  // a value from the CFA, which has an unsigned or a signed operand
      case 0x15:
        bytes.take_unsigned();
        set(number, How::elsewhere);
        return true;
      case 0x10:  // at an expression, or the value of one
      case 0x16: {
        const auto block = bytes.take_block();
        const bool is_at_frame_pointer = code == 0x10 && block.size() == 2 &&
                                         block[0] == kRegisterPlus + kFramePointer && block[1] == 0;
        set(number, is_at_frame_pointer ? How::at_frame_pointer : How::elsewhere);
        return true;
      }
      default:
        return false;
    }
  }

  const Common& common_;
  std::uint64_t location_;
  std::uint64_t address_;
  Row row_;
  Row initial_;
  Row remembered_[4];
  std::size_t depth_ = 0;
};

// Compilers, linkers and hand-written code use only these few expressions for the CFA.
bool read_cfa(const Row& row, std::uint64_t address, Rule& rule, std::int64_t& offset) noexcept {
  std::uint64_t number = row.cfa_register;
  offset = row.cfa_offset;
  bool is_stored = false;
  if (!row.cfa_expression.empty()) {
    Bytes bytes(row.cfa_expression.data());
    number = bytes.take<std::uint8_t>() - std::uint64_t{kRegisterPlus};
    offset = bytes.take_signed();
    const std::span rest(bytes.at, row.cfa_expression.data() + row.cfa_expression.size());
    is_stored = !rest.empty() && rest[0] == kDeref;
    rule.adds_word = is_stored && rest.size() == 3 && rest[1] == kPlusConstant && rest[2] == 8;
    // An entry of the PLT pushes a word at its eleventh byte.
    constexpr std::uint8_t kPltEntry[] = {0x80, 0x00, 0x3F, 0x1A, 0x3B, 0x2A, 0x33, 0x24, 0x22};
    if (std::ranges::equal(rest, kPltEntry)) {
      offset += address % 16 >= 11 ? 8 : 0;
    } else if (!is_stored || (rest.size() != 1 && !rule.adds_word)) {
      return false;
    }
  }
  if (number == kStackPointer) rule.cfa = is_stored ? Rule::Cfa::at_sp : Rule::Cfa::from_sp;
  if (number == kFramePointer) rule.cfa = is_stored ? Rule::Cfa::at_fp : Rule::Cfa::from_fp;
  return number == kStackPointer || number == kFramePointer;
}

Rule rule_for(const Row& row, std::uint64_t address) noexcept {
  using How = Saved::How;
  constexpr Rule kUnsupported{0, Rule::Cfa::unsupported, false, 0, 0, 0};
  if (row.return_address.how == How::undefined)
    return Rule{0, Rule::Cfa::outermost, false, 0, 0, 0};
  Rule rule{};
  std::int64_t offset = 0;
  const std::int32_t return_words = row.return_address.offset / 8;
  const std::int32_t frame_words = row.frame_pointer.offset / 8 - return_words;
  if (!read_cfa(row, address, rule, offset) || offset >= 1 << 26 || offset < -(1 << 26) ||
      row.return_address.how > How::at_cfa || row.frame_pointer.how == How::elsewhere ||
      return_words < INT16_MIN || return_words > INT16_MAX) {
    return kUnsupported;
  }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
  rule.offset = static_cast<std::int32_t>(offset);
#pragma GCC diagnostic pop
  rule.return_address = static_cast<std::int16_t>(return_words);
  rule.frame_pointer =
      row.frame_pointer.how == How::at_frame_pointer ? Rule::kAtFramePointer : Rule::kUnchanged;
  if (row.frame_pointer.how != How::at_cfa) return rule;
  if (frame_words < INT8_MIN || frame_words >= Rule::kAtFramePointer) return kUnsupported;
  rule.frame_pointer = static_cast<std::int8_t>(frame_words);
  return rule;
}

// The header has a table of functions by address, as pairs of offsets from the header.
const std::uint8_t* entry_for(const std::uint8_t* header, std::uint64_t address) noexcept {
  constexpr std::uint8_t kOffsetsFromHeader = 0x3B;
  constexpr std::uint8_t kOmitted = 0xFF;
  if (header[0] != 1 || header[2] == kOmitted || header[3] != kOffsetsFromHeader) return nullptr;
  Bytes bytes(header + 4);
  bytes.take_pointer(header[1]);
  const std::uint64_t count = bytes.take_pointer(header[2]);
  struct Pair {
    std::int32_t function;
    std::int32_t entry;
  };
  const std::span table(reinterpret_cast<const Pair*>(bytes.at), count);
  const auto wanted = static_cast<std::int64_t>(address - reinterpret_cast<std::uintptr_t>(header));
  const auto after = std::ranges::upper_bound(table, wanted, {}, &Pair::function);
  return after != table.begin() ? header + std::prev(after)->entry : nullptr;
}

}  // namespace

FoundRule find_rule(const void* header, std::uint64_t address) noexcept {
  const std::uint8_t* const entry =
      header != nullptr ? entry_for(static_cast<const std::uint8_t*>(header), address) : nullptr;
  if (entry == nullptr) return {};
  Bytes bytes(entry);
  const auto size = bytes.take<std::uint32_t>();
  if (size == UINT32_MAX) return {};
  const std::uint8_t* const after_size = bytes.at;
  const Common common(after_size - bytes.take<std::uint32_t>());
  const std::uint64_t start = bytes.take_pointer(common.encoding);
  if (address - start >= bytes.take_pointer(common.encoding & 0x0F)) return {};
  if (common.is_signal) return {Rule{0, Rule::Cfa::signal, false, 0, 0, 0}, start};
  if (common.has_extras) bytes.take_block();
  RowFinder finder(common, start, address);
  const bool is_begun = finder.run(common.instructions, common.end);
  finder.keep_as_initial();
  if (!is_begun || !finder.run(bytes.at, after_size + size))
    return {Rule{0, Rule::Cfa::unsupported, false, 0, 0, 0}, start};
  return {rule_for(finder.row(), address), start};
}

}  // namespace lookback::profile
