#include "state/senders.hpp"

#include <algorithm>
#include <map>

namespace lookback::state {
namespace {

using model::Connection;

// The kernel doesn't tell a Unix socket's other end, only that end's address and process.
bool may_be_other_end(const PastThread& waiter, const Connection& near, const PastSend& send) {
  const Connection& far = send.connection;
  if (near.is != far.is || send.thread == &waiter) return false;
  if (near.is == Connection::Is::pipe) return near.inode == far.inode;
  if (near.local != far.remote || near.remote != far.local) return false;
  if (near.is == Connection::Is::network_socket) return true;
  if (near.local.empty() && near.remote.empty()) {
    const bool are_neighbours = near.inode + 1 == far.inode || far.inode + 1 == near.inode;
    return are_neighbours && near.peer_pid == far.peer_pid;
  }
  // A client is told the pid of whoever listened, which may be the parent of the one that answers.
  return near.local.empty() ? far.peer_pid == waiter.name.origin.pid
                            : near.peer_pid == send.thread->name.origin.pid;
}

}  // namespace

std::optional<Sender> sender_for(const Past& past, const PastThread& waiter, const PastWait& wait) {
  if (!wait.connection || !wait.has_succeeded ||
      wait.connection->asker == Connection::Asker::others)
    return std::nullopt;
  const bool is_inferred = wait.connection->is == Connection::Is::local_socket;
  const Duration error = std::min(kClockError, wait.period.length() / 4);
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<const PastSend*>> ends;
  for (const PastSend& send :
       past.sends_in({base::plus(wait.period.from, error), base::plus(wait.period.until, error)})) {
    if (!may_be_other_end(waiter, *wait.connection, send)) continue;
    auto& sends = ends[{send.connection.inode, is_inferred ? 0 : send.thread->key}];
    // One that follows both the wait and another send is the answer to the next request.
    if (sends.empty() || send.send.at <= wait.period.until) sends.push_back(&send);
  }
  // The first send on the waiter's own connection would have ended the wait.
  if (is_inferred) std::erase_if(ends, [](const auto& end) { return end.second.size() > 1; });
  if (ends.size() != 1) return std::nullopt;
  const PastSend* const last = ends.begin()->second.back();
  if (last->send.at < base::plus(wait.period.from, wait.period.length() / 2)) return std::nullopt;
  return Sender{last, is_inferred};
}

}  // namespace lookback::state
