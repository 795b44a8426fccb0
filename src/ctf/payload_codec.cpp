#include "ctf/payload_codec.hpp"

#include <cstring>

#include "ctf/text_codec.hpp"

namespace lookback::ctf {
namespace {

bool decode_text(ByteReader& in, base::ByteBuffer& out, std::uint32_t flags) {
  std::string_view stored;
  if (!in.take_string(stored)) return false;
  if (stored == kNullText) {
    out.put(flags | kLengthNull);
    return true;
  }
  const std::size_t word_at = out.size();
  out.put(flags);
  append_unescaped(out, stored);
  const std::size_t size = out.size() - word_at - sizeof flags;
  base::store(out.data() + word_at, flags | static_cast<std::uint32_t>(size));
  return size <= kLengthMask;
}

bool decode_sequence(ByteReader& in, base::ByteBuffer& out, std::uint32_t flags,
                     std::size_t element_size, std::uint64_t count) {
  ByteView elements;
  if (count > kLengthMask || !in.take_bytes(count * element_size, elements)) return false;
  out.put(flags | static_cast<std::uint32_t>(elements.size()));
  out.append(elements);
  return elements.size() <= kLengthMask;
}

}  // namespace

std::vector<Field> as_stored(std::vector<Field> fields, bool truncated) {
  if (!truncated) return fields;
  for (Field& field : fields) {
    field.counted = Counted::itself;
    field.members = as_stored(std::move(field.members), truncated);
  }
  return fields;
}

void PayloadCodec::add(const std::vector<Field>& fields) {
  const auto end_step = [this](std::uint32_t element_size) {
    steps_.push_back({tail_, element_size, Counted::itself, 0});
    tail_ = 0;
  };
  for (const Field& field : fields) {
    switch (field.shape) {
      case Shape::text:
        end_step(0);
        break;
      case Shape::bytes:
        end_step(1);
        break;
      case Shape::array:
        end_step(field.members.front().size);
        steps_.back().counted = field.counted;
        steps_.back().count =
            field.counted == Counted::by_previous ? (&field - 1)->size : field.count;
        break;
      case Shape::structure:
        add(field.members);
        break;
      default:
        tail_ += field.size;
    }
  }
}

ByteView PayloadCodec::encode_steps(ByteView payload, base::ByteBuffer& out, CutMask& cuts) const {
  for (const Step& step : steps_) {
    out.append(payload.first(step.numbers_size));
    const auto word = base::load<std::uint32_t>(payload.data() + step.numbers_size);
    const std::uint32_t size = word & kLengthMask;
    const ByteView value = payload.subspan(step.numbers_size + sizeof word, size);
    payload = payload.subspan(step.numbers_size + sizeof word + size);
    cuts.push((word & kLengthCut) != 0);

    if (step.element_size != 0) {
      if (step.counted == Counted::itself) out.put(size / step.element_size);
      out.append(value);
      continue;
    }
    if ((word & kLengthNull) != 0) {
      out.append(kNullText);
    } else {
      append_escaped(out, base::text_of(value));
    }
    out.put('\0');
  }
  return payload;
}

bool PayloadCodec::decode_steps(ByteReader& in, base::ByteBuffer& scratch, CutMask& cuts,
                                ByteView& payload) const {
  scratch.clear();
  ByteView numbers;
  for (const Step& step : steps_) {
    if (!in.take_bytes(step.numbers_size, numbers)) return false;
    scratch.append(numbers);
    const std::uint32_t flags = cuts.pop() ? kLengthCut : 0;
    std::uint64_t count = 0;
    if (step.counted == Counted::by_type) {
      count = step.count;
    } else if (step.counted == Counted::by_previous) {
      std::memcpy(&count, numbers.last(step.count).data(), step.count);
    } else if (step.element_size != 0) {
      std::uint32_t own = 0;
      if (!in.take(own)) return false;
      count = own;
    }
    const bool sound = step.element_size == 0
                           ? decode_text(in, scratch, flags)
                           : decode_sequence(in, scratch, flags, step.element_size, count);
    if (!sound) return false;
  }
  if (!in.take_bytes(tail_, numbers)) return false;
  scratch.append(numbers);
  payload = scratch.bytes();
  return true;
}

}  // namespace lookback::ctf
