#include "runtime/evidence.hpp"

#include "runtime/code_modules.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/thread.hpp"
#include "runtime/trail.hpp"
#include "runtime/write.hpp"

asm(R"(
  .pushsection .note.lookback, "a", %note
  .balign 4
  .long 9, 8, 1
  .asciz "Lookback"
  .balign 4
  .quad lookback_host - .
  .popsection
)");

namespace lookback::runtime {
namespace {

static_assert(sizeof kHostNoteName == 9 && kHostVersion == 1, "the note above has these too");

std::atomic<const ProfileHooks*> profile_hooks;
std::atomic<bool> confined;

constexpr lookback_v1_type kEvidenceTypes[] = {
    plain_type(LOOKBACK_TYPE_U8), plain_type(LOOKBACK_TYPE_BYTES), plain_type(LOOKBACK_TYPE_TEXT),
    plain_type(LOOKBACK_TYPE_BYTES), plain_type(LOOKBACK_TYPE_BYTES)};

// As a context it has no switch, and is not listed among the program's sites.
constexpr Site kEvidenceSite{&lookback_detail_unset,
                             "lookback.evidence\0\0kind\0head\0object\0addresses\0modules",
                             nullptr,
                             kEvidenceTypes,
                             0,
                             LOOKBACK_DETAIL_CONTEXT,
                             LOOKBACK_LEVEL_INFO,
                             std::size(kEvidenceTypes)};

Process* profiled_process() noexcept {
  Process* const process = the_process.load(std::memory_order_acquire);
  return process != nullptr && process->stage.load() >= Process::Stage::provisional
             ? process
             : set_up(Asker::profile_library);
}

ring::Header* header_for_profile() noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  const Process* const process = this_thread().is_setting_up ? nullptr : profiled_process();
  return process != nullptr ? &process->header() : nullptr;
}

ring::ThreadSlot* slot_for_profile(std::uint32_t index) noexcept {
  Process* const process = existing_process();
  if (process == nullptr) return nullptr;
  ring::Word32& used = process->profile().slots_used;
  // A reader looks at every slot below the count.
  for (std::uint32_t at = used.load(); at <= index; ++at) {
    const ring::ThreadSlot* const slot = process->area.slot(at);
    if (slot == nullptr || !ring::back(slot, sizeof *slot)) return nullptr;
    ring::raise_to(used, at + 1);
  }
  return process->area.slot(index);
}

ring::Instant now_for_profile() noexcept {
  Process* const process = existing_process();
  return process != nullptr ? process->timeline.now() : ring::Instant{};
}

ring::EntryOffset module_for_profile(std::uint64_t address) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  ring::EntryOffset entry{};
  const std::uint64_t as_return_address = address + 1;
  if (Process* const process = existing_process())
    describe_code(*process, {&as_return_address, 1}, {&entry, 1});
  return entry;
}

void write_for_profile(const RawEvidence& evidence) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  // A writer that waits for room in the ring must not record that wait.
  const bool is_of_call =
      evidence.kind == ring::Evidence::wait || evidence.kind == ring::Evidence::send;
  if (is_of_call && this_thread().is_in_lane) return;
  Process* const process = existing_process();
  if (process == nullptr) return;
  Thread& thread = thread_of(*process);
  if (evidence.thread != nullptr && !thread.is_in_lane) {
    if (*evidence.thread != thread.name_from_profile)
      take_name(thread.name_from_profile = *evidence.thread);
    // An outlier may keep this record and no earlier one, long after its thread has ended.
    thread.named_in = nullptr;
  }
  write_evidence(*process, evidence);
}

Part part_of(ring::Bytes bytes) noexcept {
  return lookback_detail_range(bytes.data(), bytes.size(), 1);
}

}  // namespace

[[gnu::used]] constinit const Host lookback_host{
    [](const ProfileHooks& hooks) noexcept { profile_hooks.store(&hooks); },
    header_for_profile,
    slot_for_profile,
    now_for_profile,
    module_for_profile,
    write_for_profile,
    present_work,
    []() noexcept { confined.store(true); }};

bool has_profile_library() noexcept { return profile_hooks.load() != nullptr; }

bool is_confined() noexcept { return confined.load(std::memory_order_relaxed); }

void write_evidence(Process& process, const RawEvidence& evidence) noexcept {
  if (process.evidence_type.load(std::memory_order_relaxed) == 0) {
    const ring::Entry* const entry = describe(process, kEvidenceSite);
    if (entry == nullptr) return;
    process.evidence_type.store(static_cast<std::uint32_t>(entry->type) + 1);
  }
  const Part parts[] = {lookback_detail_scalar(static_cast<std::uint8_t>(evidence.kind), 1),
                        part_of(evidence.head), part_of(ring::bytes_of(evidence.object)),
                        part_of(std::as_bytes(evidence.addresses)),
                        part_of(std::as_bytes(evidence.modules))};
  const std::uint32_t channel = process.profile().channel;
  write_own_record(process, {static_cast<ring::TypeId>(process.evidence_type.load() - 1),
                             channel < process.channel_count ? channel : 0, parts});
}

void tell_of_new_buffer() noexcept {
  if (const ProfileHooks* const hooks = profile_hooks.load()) hooks->buffer_was_replaced();
}

void tell_of_changed_parts(Process& process) noexcept {
  const std::uint32_t parts = process.profile().on.load(std::memory_order_relaxed);
  if (process.parts_told.exchange(parts) == parts) return;
  if (const ProfileHooks* const hooks = profile_hooks.load()) hooks->parts_have_changed();
}

void tell_of_exit() noexcept {
  if (const ProfileHooks* const hooks = profile_hooks.load()) hooks->process_is_exiting();
}

}  // namespace lookback::runtime
