// --locks and --alloc. A preloaded add-on writes records with addresses into the program's buffer,
// and here those become stacks and names.
#include <fmt/format.h>

#include <map>
#include <set>

#include <lookback/detail/addons.hpp>
#include <lookback/value.hpp>

#include "base/bytes.hpp"
#include "model/payload.hpp"
#include "model/stacks.hpp"
#include "sources/addons/preload.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/system.hpp"
#include "symbols/address_space.hpp"
#include "symbols/loaded_modules.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

namespace raw_key = detail::addons;

// The add-ons keep a wait's begin and end on one thread.
Pairing pairing_for(const EventType& raw) {
  return raw.pairing == Pairing::id ? Pairing::thread : raw.pairing;
}

const Stack* stack_at(const symbols::LoadedModules& loaded, const Value& addresses,
                      model::PassingStack& room) {
  std::vector<const Frame*> frames;
  const bool is_whole = loaded.append_frames(symbols::addresses_in(addresses.as_bytes()), frames);
  // Or that one function would have allocated all the memory of a C++ program.
  while (frames.size() > 1 && frames.front()->function.starts_with("operator new")) {
    frames.erase(frames.begin());
  }
  return room.set(frames, !is_whole || addresses.is_cut());
}

std::string note_on_bypass(const Record& bypass) {
  const auto text = [&](std::string_view key) {
    const auto value = fields_of(bypass).find(key);
    return value ? value->as_text() : std::string_view();
  };
  const auto defines = fields_of(bypass).find("defines");
  if (defines && defines->as_bool()) {
    return fmt::format(
        "{} has its own {}: --alloc sees only what that passes on to a shared allocator",
        text("module"), text("function"));
  }
  return fmt::format(
      "{} calls the allocator's {} directly: --alloc misses what it allocates that way, and takes "
      "what it frees that way to be live",
      text("module"), text("function"));
}

// The add-on can't find an allocator that is linked in under other names, since it exports nothing.
void note_linked_allocator(const std::string& program, symbols::Notes& notes) {
  const auto file = symbols::ElfFile::open(program);
  if (!file) return;
  for (const auto& [entry, symbol] : file->named_symbols()) {
    const std::string_view name = symbol;
    if (entry.st_shndx == SHN_UNDEF) continue;
    if (name == "_rjem_malloc" || name == "je_malloc" || name == "tc_malloc" ||
        name == "mi_malloc" || name == "mi_malloc_aligned") {
      return notes.add(
          fmt::format("{} has an allocator linked in, with {}: --alloc misses what that allocates",
                      program, name));
    }
  }
}

class AddonSource final : public DataSource {
 public:
  void declare(base::Parser& parser) override {
    parser.flag("--locks", locks_, "For a command: record waits for locks and conditions");
    parser.flag("--alloc", alloc_, "For a command: sample allocations");
    parser.option("--alloc-every", "SIZE", gap_text_, "The mean gap between those samples (256k)");
  }

  std::optional<Needs> check(bool has_command) override {
    if (gap_text_) {
      alloc_ = true;
      gap_ = base::size_value("--alloc-every", *gap_text_);
      if (gap_ == 0)
        throw UsageError("--alloc-every: the least is 1, which records every allocation");
    }
    if (!locks_ && !alloc_) return std::nullopt;
    if (has_command) return Needs{.every_record = true};
    throw UsageError(
        "--locks and --alloc go with a command: they are loaded into a program as it starts");
  }

  void prepare(Setup& setup) const override {
    // These are kept, whatever the user's rules do to the program's own records.
    constexpr std::string_view kEvents =
        "lookback.lock,lookback.unlock,lookback.still_waiting,lookback.alloc,lookback.free,"
        "lookback.alloc_bypass";
    setup.rules.add({settings::Action::toggle, kEvents});
    setup.rules.add({settings::Action::filter, kEvents});
    if (locks_) setup.preloads.push_back(find_addon("locks"));
    if (!alloc_) return;
    setup.preloads.push_back(find_addon("alloc"));
    setup.variables.push_back(fmt::format("{}={}", raw_key::kAllocEvery, gap_));
  }

  bool start(const Target& target, Recording& recording) override {
    if (alloc_ && target.program) note_linked_allocator(*target.program, recording.modules.notes());
    recording_ = &recording;
    return false;
  }

  const Record& pass(const Record& record) override {
    const EventType& type = named_type_for(*record.type);
    if (&type == record.type) return record;  // NOLINT(bugprone-return-const-ref-from-parameter)
    follow_waits(record);
    if (type.name == raw_key::kAllocBypass) recording_->modules.notes().add(note_on_bypass(record));
    return with_names(record, type);
  }

  // A deadlock writes nothing more, so only this record shows how long it lasted.
  void finish(Sink& sink) override {
    static const EventType& type = intern(EventType{.name = raw_key::kStillWaiting});
    const Time now{Duration{monotonic_now()} + recording_->epoch_offset};
    for (const auto& [pid, waiting] : waiting_) {
      const Origin origin{.pid = pid, .process = waiting.process, .channel = "lookback.recorder"};
      sink.write({.type = &type, .origin = &origin, .time = now});
    }
  }

  void summarise(RecordingSummary& summary) const override {
    if (summary.next_step.empty())
      summary.next_step = locks_ ? "profile --view blocked" : "profile --view alloc";
    summary.advice_if_empty =
        "nothing waited or was sampled. A static or set-uid program can't be preloaded into";
  }

  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override {
    try {
      find_addon("alloc");
      return {{"add-ons", "ok",
               "--locks and --alloc, from " + find_addon("locks").parent_path().string()}};
    } catch (const Error& error) {
      return {{"add-ons", "no", error.what(), "'cmake --install' puts them there"}};
    }
  }

 private:
  struct Waiting {
    std::string process;
    std::set<std::uint32_t> tids;
  };

  void follow_waits(const Record& record);
  const EventType& named_type_for(const EventType& raw);
  const Record& with_names(const Record& raw, const EventType& type);
  void put_text(std::string_view text);

  bool locks_ = false;
  bool alloc_ = false;
  base::Option gap_text_;
  std::uint64_t gap_ = 0;  // 0 leaves the choice to the add-on

  Recording* recording_ = nullptr;
  std::vector<const EventType*> named_types_;  // by the index of the raw type
  std::map<std::uint32_t, Waiting> waiting_;   // by pid
  Record named_;
  base::ByteBuffer fields_;
  model::PassingStack stack_;
};

void AddonSource::follow_waits(const Record& record) {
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

const EventType& AddonSource::named_type_for(const EventType& raw) {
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

const Record& AddonSource::with_names(const Record& raw, const EventType& type) {
  const auto list = fields_of(raw).find(raw_key::kModules);
  const symbols::LoadedModules loaded(recording_->modules, list ? list->as_bytes() : ByteView(),
                                      raw.origin->pid, raw.time);
  Record& record = named_ = raw;
  fields_.clear();
  ByteView rest = raw.fields;
  for (const Value value : fields_of(raw)) {
    const ByteView stored = rest.first(value.stored_size());
    rest = rest.subspan(stored.size());
    if (value.key() == raw_key::kAddresses) {
      record.stack = stack_at(loaded, value, stack_);
    } else if (value.key() == raw_key::kHolderAddress) {
      put_text(loaded.caller_at(value.as_unsigned()));
    } else if (value.key() != raw_key::kModules) {
      fields_.append(stored);
    }
    if (value.key() == raw_key::kLock) put_text(loaded.variable_at(value.as_unsigned()));
  }
  record.type = &type;
  record.fields = fields_.bytes();
  record.truncated = raw.truncated && model::check_payload(type.context, raw.context)->truncated;
  return record;
}

void AddonSource::put_text(std::string_view text) {
  fields_.put(static_cast<std::uint32_t>(text.size()));
  fields_.append(text);
}

}  // namespace

std::unique_ptr<DataSource> addon_source() { return std::make_unique<AddonSource>(); }

}  // namespace lookback::sources
