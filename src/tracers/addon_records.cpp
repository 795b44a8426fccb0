#include "tracers/addon_records.hpp"

#include <lookback/detail/addons.hpp>
#include <lookback/value.hpp>

#include "model/payload.hpp"
#include "symbols/address_space.hpp"
#include "symbols/loaded_modules.hpp"
#include "symbols/names.hpp"

namespace lookback::tracers {
namespace {

namespace raw_key = detail::addons;

// The add-ons keep a wait's begin and end on one thread.
Pairing pairing_for(const EventType& raw) {
  return raw.pairing == Pairing::id ? Pairing::thread : raw.pairing;
}

const Stack* stack_at(const symbols::LoadedModules& loaded, const Value& addresses) {
  std::vector<const Frame*> frames;
  const bool is_whole = loaded.append_frames(symbols::addresses_in(addresses.as_bytes()), frames);
  // Or that one function would have allocated all the memory of a C++ program.
  while (frames.size() > 1 && frames.front()->function.starts_with("operator new")) {
    frames.erase(frames.begin());
  }
  return symbols::stack_of(frames, !is_whole || addresses.is_cut());
}

// The program's own function, rather than the std::lock_guard that is inlined into it.
std::string_view caller_at(const symbols::LoadedModules& loaded, std::uint64_t address) {
  for (const Frame* frame : loaded.frames_at(address)) {
    if (!symbols::is_library_wrapper(frame->function)) return frame->function;
  }
  return {};
}

}  // namespace

void AddonRecords::write(const Record& record) {
  const EventType& type = named_type_for(*record.type);
  if (&type == record.type) return next_->write(record);
  follow_waits(record);
  write_named(record, type);
}

// A deadlock writes nothing more, so only this record shows how long it lasted.
void AddonRecords::finish() {
  static const EventType& type = intern(EventType{.name = raw_key::kStillWaiting});
  for (const auto& [pid, waiting] : waiting_) {
    const Origin origin{.pid = pid, .process = waiting.process, .channel = "lookback.recorder"};
    next_->write({.type = &type, .origin = &origin, .time = now_()});
  }
  next_->finish();
}

void AddonRecords::follow_waits(const Record& record) {
  const Origin& origin = *record.origin;
  if (record.type->kind == Kind::begin) {
    waiting_[origin.pid].process = origin.process;
    waiting_[origin.pid].tids.insert(origin.tid);
  } else if (const auto known = waiting_.find(origin.pid); known != waiting_.end()) {
    if (record.type->kind == Kind::end) known->second.tids.erase(origin.tid);
    if (known->second.tids.empty() || record.type->name == raw_key::kStillWaiting) {
      waiting_.erase(known);
    }
  }
}

const EventType& AddonRecords::named_type_for(const EventType& raw) {
  if (raw.index >= named_types_.size()) named_types_.resize(std::size_t{raw.index} + 1);
  const EventType*& named = named_types_[raw.index];
  if (named != nullptr) return *named;
  named = &raw;
  if (raw.file != raw_key::kFile) return *named;

  EventType type{.name = raw.name,
                 .kind = raw.kind,
                 .level = raw.level,
                 .pairing = pairing_for(raw),
                 .context = raw.context};
  for (const Field& field : raw.fields) {
    if (field.key == raw_key::kAddresses) {
      type.has_stack = true;
    } else if (field.key == raw_key::kHolderAddress) {
      type.fields.push_back({.key = "holder_function", .shape = Shape::text});
    } else if (field.key != raw_key::kModules) {
      type.fields.push_back(field);
    }
    if (field.key == raw_key::kLock)
      type.fields.push_back({.key = "lock_name", .shape = Shape::text});
  }
  named = &intern(std::move(type));
  return *named;
}

void AddonRecords::write_named(const Record& raw, const EventType& type) {
  const auto list = fields_of(raw).find(raw_key::kModules);
  const symbols::LoadedModules loaded(modules_, list ? list->as_bytes() : ByteView(),
                                      raw.origin->pid, raw.time);
  Record record = raw;
  fields_.clear();
  ByteView rest = raw.fields;
  for (const Value value : fields_of(raw)) {
    const ByteView stored = rest.first(value.stored_size());
    rest = rest.subspan(stored.size());
    if (value.key() == raw_key::kAddresses) {
      record.stack = stack_at(loaded, value);
    } else if (value.key() == raw_key::kHolderAddress) {
      put_text(caller_at(loaded, value.as_unsigned()));
    } else if (value.key() != raw_key::kModules) {
      fields_.append(stored);
    }
    if (value.key() == raw_key::kLock) put_text(loaded.variable_at(value.as_unsigned()));
  }
  record.type = &type;
  record.fields = fields_.bytes();
  record.truncated = raw.truncated && model::check_payload(type.context, raw.context)->truncated;
  next_->write(record);
}

void AddonRecords::put_text(std::string_view text) {
  fields_.put(static_cast<std::uint32_t>(text.size()));
  fields_.append(text);
}

}  // namespace lookback::tracers
