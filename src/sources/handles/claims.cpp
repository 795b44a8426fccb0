#include "sources/handles/claims.hpp"

#include <mutex>
#include <set>

#include <fmt/format.h>

#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

using Scope = TracerTarget::Scope;

struct HeldClaims {
  std::mutex mutex;
  std::set<const Claim*> claims;
};

HeldClaims& held_claims() {
  // Never destroyed: a static tracer may be released after it would have been.
  static auto* const held = new HeldClaims;
  return *held;
}

}  // namespace

std::string name_of(TracerTarget target) {
  if (target.scope == Scope::cpu) return fmt::format("CPU {}", target.id);
  return fmt::format("{} {}", target.scope == Scope::thread ? "thread" : "process", target.id);
}

Claim::Claim(std::string_view kind, TracerTarget target) : kind_(kind), target_(target) {
  const auto refuse = [&](const std::string& cause) {
    throw Error(fmt::format("cannot start a {} tracer on {}: {}", kind, name_of(target), cause));
  };
  if (target.scope == Scope::cpu) {
    if (std::ranges::count(online_cpus(), target.id) == 0) refuse("there is no such CPU online");
  } else {
    pid_ = process_of(target.id).value_or(0);
    if (pid_ == 0 || (target.scope == Scope::process && pid_ != target.id)) {
      refuse("there is none with that id");
    }
  }
  const std::scoped_lock lock(held_claims().mutex);
  for (const Claim* held : held_claims().claims) {
    if (const std::string conflict = conflict_with(*held); !conflict.empty()) refuse(conflict);
  }
  held_claims().claims.insert(this);
}

Claim::~Claim() {
  const std::scoped_lock lock(held_claims().mutex);
  held_claims().claims.erase(this);
}

std::string Claim::conflict_with(const Claim& held) const {
  if (kind_ != held.kind_) return {};
  const TracerTarget other = held.target_;
  if ((target_.scope == Scope::cpu) != (other.scope == Scope::cpu)) {
    return fmt::format("{} has one, and per-CPU and per-task tracers exclude each other",
                       name_of(other));
  }
  const bool overlap = target_.scope == other.scope ? target_.id == other.id : pid_ == held.pid_;
  return overlap ? fmt::format("{} already has one; release that first", name_of(other)) : "";
}

}  // namespace lookback::sources
