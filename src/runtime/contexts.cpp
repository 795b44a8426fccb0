#include "runtime/contexts.hpp"

#include <pthread.h>
#include <sched.h>
#include <unwind.h>

#include "runtime/code_modules.hpp"
#include "runtime/definitions.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/scoped_contexts.hpp"
#include "runtime/thread.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): both GCC's unwinder and LLVM's export it
extern "C" const void* _Unwind_Find_FDE(void* address, void* bases);

namespace lookback::runtime {
namespace {

using settings::Context;

constexpr std::size_t kMostFrames = 32;
constexpr std::size_t kMostModules = 8;
constexpr std::size_t kMostAppBytes = 1024;

// The built-in ones, their modules, and the count of those left out.
static_assert(settings::kContextKeys.size() + 2 + ScopedContexts::kMost + ring::kMaxAppContexts <=
              ring::kMaxContexts);

template <std::uint8_t kCode, std::uint8_t kElement>
constexpr lookback_v1_type kContextType = plain_type(kCode, kElement);

template <std::uint8_t kCode, std::uint8_t kElement = 0>
constexpr Site context_site(const char* text) noexcept {
  return {&lookback_detail_unset,
          text,
          nullptr,
          &kContextType<kCode, kElement>,
          0,
          LOOKBACK_DETAIL_CONTEXT,
          LOOKBACK_LEVEL_INFO,
          1};
}

constinit Site cpu_site = context_site<LOOKBACK_TYPE_U32>("cpu\0\0cpu");
constinit Site thread_site = context_site<LOOKBACK_TYPE_TEXT>("thread\0\0thread");
constinit Site errno_site = context_site<LOOKBACK_TYPE_I32>("errno\0\0errno");
constinit Site caller_site = context_site<LOOKBACK_TYPE_POINTER>("caller\0\0caller");
constinit Site stack_site =
    context_site<LOOKBACK_TYPE_ARRAY, LOOKBACK_TYPE_POINTER>("stack\0\0stack");
constinit Site modules_site =
    context_site<LOOKBACK_TYPE_ARRAY, LOOKBACK_TYPE_U32>("lookback.modules\0\0lookback.modules");
constinit Site cpu_time_site = context_site<LOOKBACK_TYPE_DURATION>("cpu_time\0\0cpu_time");
constinit Site vpid_site = context_site<LOOKBACK_TYPE_I32>("vpid\0\0vpid");
constinit Site vtid_site = context_site<LOOKBACK_TYPE_I32>("vtid\0\0vtid");
constinit Site procname_site = context_site<LOOKBACK_TYPE_TEXT>("procname\0\0procname");
constinit Site ip_site = context_site<LOOKBACK_TYPE_POINTER>("ip\0\0ip");
constinit Site pthread_id_site = context_site<LOOKBACK_TYPE_U64>("pthread_id\0\0pthread_id");
constinit Site cpu_id_site = context_site<LOOKBACK_TYPE_U32>("cpu_id\0\0cpu_id");
constinit Site left_out_site =
    context_site<LOOKBACK_TYPE_U32>("contexts_left_out\0\0contexts_left_out");

struct AppContext {
  std::atomic<lookback_event*> event;  // stored last; its format holds the globs
  std::size_t (*read)(void*, void*, std::size_t);
  void* user;
  std::uint8_t channel;
};

AppContext app_contexts[ring::kMaxAppContexts];
std::atomic<std::uint32_t> app_contexts_used;

// The unwinder aborts if it finds no table for its first frame, as behind musl-gcc.
bool can_unwind() noexcept {
  void* bases[3];
  return runs_on_glibc() ||
         _Unwind_Find_FDE(reinterpret_cast<void*>(&can_unwind), bases) != nullptr;
}

// Return addresses from the call site outwards.
struct Stack {
  static _Unwind_Reason_Code visit(_Unwind_Context* frame, void* self) noexcept {
    Stack& stack = *static_cast<Stack*>(self);
    const std::uint64_t address = _Unwind_GetIP(frame);
    if (address == 0) return _URC_END_OF_STACK;
    // The library's own frames come first.
    if (stack.count == 0 && address != stack.caller) return _URC_NO_REASON;
    stack.frames[stack.count++] = address;
    return stack.count == std::size(stack.frames) ? _URC_END_OF_STACK : _URC_NO_REASON;
  }

  std::uint64_t caller;
  std::size_t count;
  std::uint64_t frames[kMostFrames + 1];  // one more tells that it is cut
};

bool announce_app_context(Process& process, std::uint32_t index) noexcept {
  const AppContext& context = app_contexts[index];
  const lookback_event* const event = context.event.load();
  if (event == nullptr) return true;
  const ring::Catalog catalog = process.catalog();
  const ring::Entry* const entry = catalog.intern(ring::EntryKind::rule, [&](ring::Packer& out) {
    settings::pack_rule(out, {settings::Action::context, next_text(event->site.text),
                              context.channel, 1U << (settings::kFirstAppContext + index)});
  });
  if (entry != nullptr) process.header().app_contexts[index].store(catalog.offset_of(*entry));
  return entry != nullptr;
}

}  // namespace

void Contexts::gather(Process& process, settings::ContextSet wanted, const void* caller) noexcept {
  const ring::KeepErrno keep;
  gather_built_in(process, wanted, caller);
  gather_scoped(process);
  // What a callback records gets no callback's value, or it would never end.
  if (this_thread().is_in_callback) return;
  for (unsigned index = 0; wanted >> settings::kFirstAppContext >> index != 0; ++index) {
    if ((wanted >> settings::kFirstAppContext >> index & 1) != 0) gather_from_app(process, index);
  }
}

ring::Bytes Contexts::standing(Process& process) noexcept {
  const bool are_all_scoped = used_ == 0 && count_ == scoped_.values().size();
  if (!this_thread().has_scoped || !scoped_.is_lasting() || !are_all_scoped) return {};
  std::byte* out = bytes_;
  for (const ring::Values& value : values()) {
    if (value.bytes.size() + sizeof value.type >
        ring::kMaxStandingSize - static_cast<std::size_t>(out - bytes_))
      return {};
    out = std::copy(value.bytes.begin(), value.bytes.end(), ring::store(out, value.type));
  }
  if (const std::atomic_ref version(process.header().version); version.load() != ring::kVersion)
    version.store(ring::kVersion);
  return {bytes_, out};
}

void Contexts::add(Process& process, Site& site, ring::Bytes bytes) noexcept {
  if (const BoundSite bound = look_up(process, site); bound.has_type()) {
    values_[count_++] = {bound.type(), bytes};
  }
}

void Contexts::add_part(Process& process, Site& site, const Part& part) noexcept {
  std::byte* const start = bytes_ + used_;
  const std::byte* const end = store_part(start, part);
  used_ += static_cast<std::size_t>(end - start);
  add(process, site, {start, end});
}

void Contexts::add_modules_of(Process& process, std::span<const std::uint64_t> addresses) noexcept {
  ring::EntryOffset entries[kMostModules];
  if (const std::size_t count = describe_code(process, addresses, entries); count != 0)
    add_part(process, modules_site, lookback_detail_run(entries, count, sizeof *entries));
}

void Contexts::gather_built_in(Process& process, settings::ContextSet wanted,
                               const void* caller) noexcept {
  const auto has = [wanted](Context context) { return (wanted & set_of(context)) != 0; };
  const auto add_number = [&](Site& site, auto value) {
    add_part(process, site,
             lookback_detail_scalar(static_cast<std::uint64_t>(value), sizeof value));
  };
  const auto add_thread_name = [&](Site& site) {
    const std::string_view name = ring::text_in(thread_of(process).name.text);
    add_part(process, site, lookback_detail_run(name.data(), name.size(), 1));
  };
  const int error_number = errno;
  if (has(Context::cpu)) add_number(cpu_site, sched_getcpu());
  if (has(Context::thread)) add_thread_name(thread_site);
  if (has(Context::error_number)) add_number(errno_site, error_number);
  const std::uint64_t site = reinterpret_cast<std::uintptr_t>(caller);
  if (has(Context::caller)) add_number(caller_site, site);
  if (has(Context::stack)) {
    Stack stack{site, 0, {}};
    if (can_unwind()) _Unwind_Backtrace(Stack::visit, &stack);
    if (stack.count == 0) stack.frames[stack.count++] = stack.caller;
    add_part(process, stack_site,
             cut(lookback_detail_run(stack.frames, stack.count, 8), kMostFrames * 8, false));
    add_modules_of(process, {stack.frames, stack.count});
  } else if (has(Context::caller)) {
    add_modules_of(process, {&site, 1});
  }
  if (has(Context::cpu_time))
    add_number(cpu_time_site, ring::read_clock(CLOCK_THREAD_CPUTIME_ID).count());
  if (has(Context::vpid)) add_number(vpid_site, process.pid);
  if (has(Context::vtid)) add_number(vtid_site, thread_of(process).tid);
  if (has(Context::procname)) add_thread_name(procname_site);
  if (has(Context::ip)) add_number(ip_site, reinterpret_cast<std::uintptr_t>(caller));
  if (has(Context::pthread_id)) add_number(pthread_id_site, std::uint64_t{pthread_self()});
  if (has(Context::cpu_id)) add_number(cpu_id_site, sched_getcpu());
}

void Contexts::gather_scoped(Process& process) noexcept {
  std::uint32_t left_out = scoped_.left_out();
  for (const ScopedValue* const value : scoped_.values()) {
    if (const std::optional<ring::TypeId> type = type_of(process, *value)) {
      values_[count_++] = {*type, {value->bytes, value->size}};
    } else {
      ++left_out;
    }
  }
  if (left_out != 0) add_part(process, left_out_site, lookback_detail_scalar(left_out, 4));
}

void Contexts::gather_from_app(Process& process, unsigned index) noexcept {
  const AppContext& context = app_contexts[index];
  lookback_event* const event = context.event.load(std::memory_order_acquire);
  if (event == nullptr) return;
  const Raised in_callback(this_thread().is_in_callback);
  const lookback_v1_type& type = event->site.types[0];
  if (const std::uint32_t size = ring::scalar_size(type.code); size != 0) {
    std::uint64_t bits = 0;
    context.read(context.user, &bits, size);
    return add_part(process, event->site, lookback_detail_scalar(bits, size));
  }
  // Each callback after this one needs up to 8 bytes.
  const std::size_t kept =
      LOOKBACK_DETAIL_LENGTH_SIZE + std::size_t{8} * (ring::kMaxAppContexts - 1 - index);
  const std::size_t unit = unit_of(type);
  const std::size_t capacity = std::min(sizeof bytes_ - used_ - kept, kMostAppBytes) / unit * unit;
  std::byte* const start = bytes_ + used_;
  const std::size_t whole =
      context.read(context.user, start + LOOKBACK_DETAIL_LENGTH_SIZE, capacity);
  const auto size = static_cast<std::uint32_t>(std::min(whole, capacity) / unit * unit);
  ring::store(start, whole > capacity ? size | ring::kLengthCut : size);
  used_ += LOOKBACK_DETAIL_LENGTH_SIZE + size;
  add(process, event->site, {start, bytes_ + used_});
}

void announce_app_contexts(Process& process) noexcept {
  for (std::uint32_t index = 0; index < ring::kMaxAppContexts; ++index)
    announce_app_context(process, index);
}

}  // namespace lookback::runtime

int lookback_add_context(const lookback_context* given) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  const lookback_context context = read_sized(given);
  const char* const globs = context.events != nullptr ? context.events : "*";
  const char* const key = read_sized(context.field).key;
  if (context.read == nullptr || key == nullptr || lookback::filter::check_list(globs))
    return EINVAL;
  Process* const process = current_process();
  if (process == nullptr) return 0;
  const auto channel = context.channel != nullptr
                           ? process->configuration->channels.find(context.channel)
                           : lookback::settings::kAnyChannel;
  if (!channel) return ENOENT;

  lookback_event* event = nullptr;
  const lookback_definition definition{
      sizeof definition, key, LOOKBACK_KIND_EVENT, LOOKBACK_LEVEL_INFO, context.field, 1, globs,
      nullptr,           0};
  if (const int error = lookback_define(&definition, &event)) return error;
  event->site.kind = LOOKBACK_DETAIL_CONTEXT;
  const std::uint32_t index = app_contexts_used.fetch_add(1);
  if (index >= lookback::ring::kMaxAppContexts) return ENOSPC;
  app_contexts[index].read = context.read;
  app_contexts[index].user = context.user;
  app_contexts[index].channel = *channel;
  app_contexts[index].event.store(event);
  if (!announce_app_context(*process, index)) return ENOSPC;
  lookback::settings::refresh_switches(process->catalog());
  return 0;
}
