#include "profile/sends.hpp"

#include "profile/allowance.hpp"
#include "profile/objects.hpp"

namespace lookback::profile {
namespace {

constinit Allowance sends_allowed;

// How long the peer may have waited because of this process. A thread that was silent kept waiting
// all those that it answers just afterwards.
ring::Nanos delay_of(const Exchange& exchange, ring::Nanos at) noexcept {
  ThreadState& thread = this_thread;
  if (at - thread.sent_at >= least_pause() && thread.sent_at != ring::Nanos{}) {
    thread.silence = at - thread.sent_at;
    thread.silent_until = at;
  }
  const bool follows_silence =
      exchange.written_at.load() < thread.silent_until && at - thread.silent_until < thread.silence;
  return std::max(exchange.is_asked() ? at - exchange.read_at.load() : ring::Nanos{},
                  follows_silence ? thread.silence : ring::Nanos{});
}

bool is_worth_sending(ring::Nanos delay, ring::Nanos at) noexcept {
  ThreadState& thread = this_thread;
  const bool is_unusual = delay >= 16 * least_pause() && delay >= 4 * thread.typical_delay;
  thread.typical_delay += (delay - thread.typical_delay) / 512;
  return sends_allowed.spend(
             at, delay >= 2 * least_pause() ? Allowance::Need::high : Allowance::Need::low) ||
         is_unusual;
}

[[gnu::noinline]] void record_send(std::uint64_t fd, ring::Nanos at) noexcept {
  const ring::KeepErrno keep;
  const Exchange& exchange = exchanges[fd];
  Object object{ring::WaitKind::descriptor, {}};
  name_descriptor(static_cast<int>(fd), object);
  if (object.connection.is == ring::ConnectionHead::Is::nothing) return;
  const bool is_answer =
      exchange.is_asked() && object.connection.is != ring::ConnectionHead::Is::pipe;
  const ring::SendHead head{at, is_answer ? exchange.read_at.load() : ring::Nanos{},
                            is_answer ? exchange.reader.load() : 0, 0, object.connection};
  host().write({ring::Evidence::send,
                bytes_of(head),
                object.with_addresses().view(),
                {},
                {},
                &this_thread.slot->name});
}

}  // namespace

[[gnu::noinline]] void consider_send(std::uint64_t fd, ring::Nanos at) noexcept {
  if (is_worth_sending(delay_of(exchanges[fd], at), at)) record_send(fd, at);
}

void forget_exchange(int fd) noexcept {
  if (static_cast<std::size_t>(fd) >= std::size(exchanges)) return;
  exchanges[fd].written_at.store({}, std::memory_order_relaxed);
  exchanges[fd].read_at.store({}, std::memory_order_relaxed);
  exchanges[fd].writer.store(0, std::memory_order_relaxed);
}

ring::ConnectionHead::Asker asker_of(std::uint64_t fd) noexcept {
  using Asker = ring::ConnectionHead::Asker;
  const std::uint32_t writer =
      fd < std::size(exchanges) ? exchanges[fd].writer.load() : Exchange::kSeveral;
  return writer == 0                 ? Asker::nobody
         : writer == this_thread.tid ? Asker::this_thread
                                     : Asker::others;
}

}  // namespace lookback::profile
