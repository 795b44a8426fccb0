#include "buffer/present.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/units.hpp"
#include "buffer/descriptors.hpp"
#include "settings/profile_items.hpp"

namespace lookback::buffer {
namespace {

template <class Visit>
void for_each_slot(const Buffer& buffer, Visit visit) {
  const std::uint32_t count =
      std::min(buffer.header().profile.slots_used.load(), ring::kMaxThreadSlots);
  const auto copy = count != 0 ? std::make_unique<ring::ThreadSlot>() : nullptr;
  for (std::uint32_t index = 0; index < count; ++index) {
    const ring::ThreadSlot* const slot = buffer.profile_area().slot(index);
    if (slot != nullptr && read_slot(*slot, *copy)) visit(*copy, slot);
  }
}

std::string_view cause_of(ring::Obstacle obstacle) {
  switch (obstacle) {
    case ring::Obstacle::seccomp:
      return "a seccomp filter forbids a system call that it needs";
    case ring::Obstacle::refused:
      return "the kernel refused a system call that it needs";
    case ring::Obstacle::old_kernel:
      return "on this kernel, a sample could interrupt the program's system calls";
    case ring::Obstacle::old_libc:
      return "it needs glibc 2.35";
    case ring::Obstacle::sanitizer:
      return "ThreadSanitizer and MemorySanitizer can't be interrupted";
    case ring::Obstacle::loaded_late:
      return "the profile library was loaded after libc. Link it into the program, or use "
             "'lookback run'";
    case ring::Obstacle::small_stack:
      return "a thread's alternate signal stack is too small, or is a local variable";
    case ring::Obstacle::signal_taken:
      return "the program has taken over its signal";
    case ring::Obstacle::none:
      break;
  }
  return "of a cause that this Lookback doesn't know";
}

void add_parts(const ring::Profile& profile, stream::Fate& fate) {
  for (std::uint8_t index = 0; index < ring::kParts; ++index) {
    const bool is_on = profile.is_on(ring::Part{index});
    const std::string_view name = settings::kPartNames.at(index).word;
    if (is_on) fate.parts.emplace_back(name);
    if (const ring::Obstacle obstacle = profile.obstacles[index].load();
        obstacle != ring::Obstacle::none) {
      fate.notes.push_back(fmt::format("'{}' switched itself off{}, because {}", name,
                                       is_on ? " on some threads" : "", cause_of(obstacle)));
    }
  }
  if (const std::uint32_t count = profile.threads_left_out.load(); count != 0) {
    fate.notes.push_back(
        fmt::format("there are no waits or samples of {}, for lack of memory or because more than "
                    "{} ran at once",
                    base::count_text(count, "thread"), base::count_text(ring::kMaxThreadSlots)));
  }
}

std::vector<std::uint64_t> addresses_of(const ring::KnownStack& stack) {
  std::vector<std::uint64_t> addresses;
  for (std::uint32_t at = 0; at < stack.count; ++at) {
    if ((stack.frames >> at & 1) != 0) addresses.push_back(stack.words[at] & ring::kAddressMask);
  }
  if (stack.is_cut != 0) addresses.push_back(0);
  return addresses;
}

}  // namespace

stream::Fate fate_of(const Buffer& buffer) {
  const ring::Header& header = buffer.header();
  const ring::Ending noted = header.ending.load();
  stream::Fate fate{.name = buffer.process_name(), .ending = stream::Ending::dead};
  const int immediate_status = header.profile.immediate_status.load();
  if (buffer.is_alive()) {
    fate.ending = stream::Ending::running;
  } else if (const auto status = buffer.exit_status()) {
    fate.ending = stream::Ending::exited;
    fate.exit_status = static_cast<int>(*status);
  } else if (ring::has_crashed(header)) {
    fate.ending = stream::Ending::crashed;
    if (const int signal = header.profile.fatal_signal.load())
      fate.signal = stream::signal_name(signal);
  } else if (noted != ring::Ending::unknown) {
    fate.ending = stream::Ending::exited;
    fate.exit_status = immediate_status;
  } else if (buffer.is_copy()) {
    fate.ending = stream::Ending::unknown;
  }
  static_assert(ring::kCommandSize == stream::kLongestCommand);
  fate.command = stream::command_text(std::string(
      reinterpret_cast<const char*>(&header) + ring::kCommandOffset, ring::kCommandSize));
  add_parts(header.profile, fate);
  for_each_slot(buffer, [&fate](const ring::ThreadSlot& slot, const ring::ThreadSlot* /*shared*/) {
    fate.threads[slot.tid.load()] = ring::text_in(slot.name.text);
  });
  return fate;
}

bool has_called_exec(const Buffers& buffers, std::size_t index) {
  return !buffers[index]->is_alive() &&
         std::ranges::any_of(std::span(buffers).subspan(index + 1), [](const auto& later) {
           return later->is_alive() || later->profile_area().cell_count() != 0;
         });
}

PresentWaits::PresentWaits(const Buffer& buffer) {
  struct Holder {
    std::uint32_t tid;
    std::uint64_t site;
    std::vector<ring::EntryOffset> modules;
  };
  std::multimap<std::uint64_t, Holder> holders;  // by lock
  PresentDescriptors descriptors(buffer);
  for_each_slot(buffer, [&](const ring::ThreadSlot& slot, const ring::ThreadSlot* shared) {
    const ring::PresentWait& wait = slot.wait;
    const ring::KnownStack& stack = slot.stacks[wait.stack];
    std::vector<ring::EntryOffset> modules(stack.modules, stack.modules + stack.module_count);
    const std::uint32_t tid = slot.tid.load();
    for (const auto& [lock, site] : std::span(slot.held.locks, slot.held.count))
      holders.emplace(lock, Holder{tid, site, modules});
    const ring::Nanos since = slot.since.load();
    if (since == ring::ThreadSlot::kNotWaiting) return;
    modules.push_back(wait.target_module);
    std::string object(slot.object, wait.object_size);
    if (object.empty() && !is_at_address(wait.kind) && wait.kind != ring::WaitKind::child)
      object = descriptors.name_of(wait.target);
    waiters_.push_back(
        {shared,
         {buffer.identity().pid, tid, buffer.process_name(),
          std::string(ring::text_in(slot.name.text)), std::string(ring::kEvidenceChannel)},
         {since, {}, wait.target, wait.other_tid, 0, wait.call, wait.kind, {}},
         std::move(object),
         addresses_of(stack),
         std::move(modules)});
  });
  // The lock may have changed hands since the wait began.
  for (Waiter& waiter : waiters_) {
    const auto held = is_lock(waiter.head.kind) ? holders.find(waiter.head.target) : holders.end();
    if (held == holders.end()) continue;
    const Holder& holder = held->second;
    waiter.head.other_tid = holder.tid;
    waiter.holders_site = holder.site;
    waiter.modules.insert(waiter.modules.end(), holder.modules.begin(), holder.modules.end());
  }
}

void PresentWaits::drop_ended() {
  std::erase_if(waiters_, [](const Waiter& waiter) {
    return waiter.slot->since.load() != waiter.head.since;
  });
}

void PresentWaits::visit(Provenance& provenance,
                         const std::function<void(const Record&)>& take) const {
  EvidenceDecoder decoder;
  for (const Waiter& waiter : waiters_) {
    const ByteView modules = std::as_bytes(std::span(waiter.modules));
    Record record{.origin = &waiter.origin, .time = provenance.date_of(waiter.head.since)};
    decoder.make_wait_begin(record,
                            {waiter.head, waiter.object, std::as_bytes(std::span(waiter.addresses)),
                             modules, provenance.code.function_at(waiter.holders_site, modules)},
                            provenance.code);
    take(record);
  }
}

}  // namespace lookback::buffer
