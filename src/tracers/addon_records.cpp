#include "tracers/addon_records.hpp"

#include <algorithm>

#include <lookback/detail/addons.hpp>
#include <lookback/value.hpp>

#include "model/payload.hpp"
#include "symbols/address_space.hpp"
#include "symbols/names.hpp"

namespace lookback::tracers {
namespace {

namespace raw_key = detail::addons;

// The add-ons keep a wait's begin and end on one thread.
Pairing pairing_for(const EventType& raw) {
  return raw.pairing == Pairing::id ? Pairing::thread : raw.pairing;
}

}  // namespace

void AddonRecords::write(const Record& record) {
  const EventType& type = named_type_for(*record.type);
  if (&type == record.type) return next_->write(record);
  write_named(record, type);
}

const EventType& AddonRecords::named_type_for(const EventType& raw) {
  if (raw.index >= named_types_.size()) named_types_.resize(std::size_t{raw.index} + 1);
  const EventType*& named = named_types_[raw.index];
  if (named != nullptr) return *named;
  named = &raw;
  if (raw.file != raw_key::kFile) return raw;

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
  read_modules(raw, list ? list->as_bytes() : ByteView());
  Record record = raw;
  fields_.clear();
  ByteView rest = raw.fields;
  for (const Value value : fields_of(raw)) {
    const ByteView stored = rest.first(value.stored_size());
    rest = rest.subspan(stored.size());
    if (value.key() == raw_key::kAddresses) {
      record.stack = stack_at(value.as_bytes(), value.is_cut());
    } else if (value.key() == raw_key::kHolderAddress) {
      put_text(caller_at(value.as_unsigned()));
    } else if (value.key() != raw_key::kModules) {
      fields_.append(stored);
    }
    if (value.key() == raw_key::kLock) put_text(variable_at(value.as_unsigned()));
  }
  record.type = &type;
  record.fields = fields_.bytes();
  record.truncated = raw.truncated && model::check_payload(type.context, raw.context)->truncated;
  next_->write(record);
}

void AddonRecords::read_modules(const Record& raw, ByteView list) {
  loaded_.clear();
  while (list.size() >= sizeof(raw_key::ModuleHead)) {
    const auto head = model::load<raw_key::ModuleHead>(list.data());
    list = list.subspan(sizeof head);
    if (std::size_t{head.build_id_size} + head.path_size > list.size()) return;
    const symbols::FileIdentity file{
        .path = std::string(model::text_of(list.subspan(head.build_id_size, head.path_size))),
        .build_id = symbols::hex_of(list.first(head.build_id_size)),
        .pid = raw.origin->pid,
        .mapped = raw.time};
    list = list.subspan(std::size_t{head.build_id_size} + head.path_size);
    loaded_.push_back({head.start, head.end, head.bias, &modules_.find(file)});
  }
}

const AddonRecords::Loaded* AddonRecords::module_at(std::uint64_t address) const {
  const auto found = std::find_if(loaded_.begin(), loaded_.end(), [&](const Loaded& loaded) {
    return address >= loaded.start && address < loaded.end;
  });
  return found != loaded_.end() ? &*found : nullptr;
}

const Stack* AddonRecords::stack_at(ByteView addresses, bool is_cut) const {
  std::vector<const Frame*> frames;
  for (; addresses.size() >= sizeof(std::uint64_t);
       addresses = addresses.subspan(sizeof(std::uint64_t))) {
    const auto address = model::load<std::uint64_t>(addresses.data());
    const Loaded* const loaded = module_at(address);
    if (loaded == nullptr) return symbols::stack_of(frames, /*truncated=*/true);
    const auto here = loaded->module->frames_at(address - loaded->bias);
    frames.insert(frames.end(), here.begin(), here.end());
  }
  return symbols::stack_of(frames, is_cut);
}

// The program's own function, rather than the std::lock_guard that is inlined into it.
std::string_view AddonRecords::caller_at(std::uint64_t address) const {
  const Loaded* const loaded = module_at(address);
  if (loaded == nullptr) return {};
  for (const Frame* frame : loaded->module->frames_at(address - loaded->bias)) {
    if (!symbols::is_library_wrapper(frame->function)) return frame->function;
  }
  return {};
}

std::string AddonRecords::variable_at(std::uint64_t address) const {
  const Loaded* const loaded = module_at(address);
  const symbols::SymbolTable* const table = loaded != nullptr ? loaded->module->symbols() : nullptr;
  return table != nullptr ? table->variable_at(address - loaded->bias) : std::string();
}

void AddonRecords::put_text(std::string_view text) {
  fields_.put(static_cast<std::uint32_t>(text.size()));
  fields_.append(text);
}

}  // namespace lookback::tracers
