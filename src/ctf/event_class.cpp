#include "ctf/event_class.hpp"

#include "ctf/text_codec.hpp"

namespace lookback::ctf {

EventClass::EventClass(std::uint32_t id, const EventType& type, StreamClass stream, bool truncated)
    : type_(&type),
      context_(as_stored(type.context, truncated)),
      fields_(as_stored(type.fields, truncated)),
      id_(id),
      stream_(stream),
      truncated_(truncated),
      shows_format_(type.kind == Kind::log && !type.format.empty()),
      flat_(!truncated && !shows_format_ && !type.has_stack && type.context.empty() &&
            fields_.is_fixed()),
      lead_size_(type.pairing == Pairing::id       ? 8
                 : type.pairing == Pairing::thread ? 4
                                                   : 0),
      plain_(flat_ && lead_size_ == 0) {}

void EventClass::encode(const Record& record, StackTableWriter& stacks,
                        base::ByteBuffer& out) const {
  const std::size_t mask_at = out.size();
  if (truncated_) out.put(std::uint64_t{0});
  if (type_->pairing == Pairing::thread) out.put(static_cast<std::uint32_t>(record.span));
  if (type_->pairing == Pairing::id) out.put(record.span);
  if (shows_format_) out.put(std::uint8_t{0});
  if (type_->has_stack) out.put(stacks.number_of(record.stack));

  CutMask cuts;
  context_.encode(record.context, out, cuts);
  fields_.encode(record.fields, out, cuts);
  if (truncated_) base::store(out.data() + mask_at, cuts.bits());
}

bool EventClass::decode_parts(ByteReader& in, DecodeScratch& scratch, Record& record) const {
  std::uint64_t mask = 0;
  if (truncated_ && !in.take(mask)) return false;
  if (type_->pairing == Pairing::thread) {
    std::uint32_t number = 0;
    if (!in.take(number)) return false;
    record.span = number;
  }
  if (type_->pairing == Pairing::id && !in.take(record.span)) return false;
  std::uint8_t format = 0;
  if (shows_format_ && !in.take(format)) return false;
  if (type_->has_stack && !in.take(scratch.stack)) return false;

  CutMask cuts(mask);
  return context_.decode(in, scratch.context, cuts, record.context) &&
         fields_.decode(in, scratch.fields, cuts, record.fields);
}

void encode_origin(const Origin& origin, base::ByteBuffer& out) {
  out.put(origin.pid);
  out.put(origin.tid);
  for (const std::string* name : {&origin.process, &origin.thread, &origin.channel}) {
    append_escaped(out, *name);
    out.put('\0');
  }
}

bool decode_origin(ByteReader& in, Origin& origin) {
  if (!in.take(origin.pid) || !in.take(origin.tid)) return false;
  for (std::string* name : {&origin.process, &origin.thread, &origin.channel}) {
    std::string_view stored;
    if (!in.take_string(stored)) return false;
    *name = unescaped(stored);
  }
  return true;
}

}  // namespace lookback::ctf
