#include "buffer/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/durations.hpp"
#include "model/views.hpp"
#include "stream/fate.hpp"

namespace lookback::buffer {
namespace {

using ring::Evidence;
using ring::WaitKind;

static_assert(ring::kEvidenceChannel == model::kProfileChannel);

// The types, without their fields.
struct Heads {
  static const Heads& get() {
    static const Heads heads;
    return heads;
  }

  EventType usage{.name = std::string(model::kUsageName)};
  EventType wait_begin{.name = std::string(model::kWaitName),
                       .kind = Kind::begin,
                       .pairing = Pairing::thread,
                       .has_stack = true};
  EventType wait_end{
      .name = std::string(model::kWaitName), .kind = Kind::end, .pairing = Pairing::thread};
  EventType release{.name = std::string(model::kUnlockName), .has_stack = true};
  EventType sample{
      .name = std::string(model::kSampleName), .kind = Kind::sample, .has_stack = true};
  EventType death{.name = std::string(model::kDeathName), .level = Level::error, .has_stack = true};
  EventType send{.name = std::string(model::kSendName)};
  EventType outlier{.name = std::string(model::kOutlierName)};
};

ring::Bytes take_sized(ring::Untrusted& bytes) {
  return bytes.take_bytes(bytes.take<std::uint32_t>() & ring::kLengthMask);
}

// Takes the first of the texts in an object.
std::string_view take_text(std::string_view& object) {
  const std::string_view text = object.substr(0, object.find('\0'));
  object.remove_prefix(std::min(object.size(), text.size() + 1));
  return text;
}

WaitKind sound_kind(WaitKind kind) {
  return kind <= WaitKind::host_name ? kind : WaitKind::descriptor;
}

}  // namespace

void EvidenceDecoder::decode(Record& record, ring::Nanos written, CodeNames& code) {
  ring::Untrusted values(record.fields);
  const auto kind = values.take<Evidence>();
  ring::Untrusted head(take_sized(values));
  const std::string_view object = base::text_of(take_sized(values));
  const ring::Bytes addresses = take_sized(values);
  const ring::Bytes modules = take_sized(values);
  if (!values.sound() || kind > Evidence::send) return;
  if (kind == Evidence::send)
    return make_send(record, head.take<ring::SendHead>(), object, written);
  if (kind == Evidence::usage) return make_usage(record, head.take<ring::UsageHead>(), written);
  if (kind == Evidence::wait) {
    const StoredWait wait{head.take<ring::WaitHead>(), object, addresses, modules};
    end_ = record;
    has_end_ = true;
    error_ = wait.head.error;
    const Duration length = base::between(Time(wait.head.since), Time(written));
    record.time -= std::clamp(length, {}, record.time.time_since_epoch());
    woken_ago_ = std::chrono::microseconds(wait.head.woken_ago);
    make_wait_begin(record, wait, code);
    end_.span = record.span;
    return;
  }
  if (kind == Evidence::release) {
    const std::uint64_t lock = head.take<ring::ReleaseHead>().lock;
    draft_.start(Heads::get().release);
    draft_.add_address("lock", lock);
    draft_.add_text("lock_name", code.variable_at(lock, modules));
  } else if (kind == Evidence::sample) {
    draft_.start(Heads::get().sample);
    draft_.add_text("on", "cpu-clock");
    draft_.add("period", static_cast<std::uint64_t>(head.take<ring::SampleHead>().cpu.count()));
  } else {
    const auto death = head.take<ring::DeathHead>();
    draft_.start(Heads::get().death);
    draft_.add_text("signal", stream::signal_name(death.signal));
    draft_.add("code", death.code);
    if (death.address != ring::kNoTarget) draft_.add_address("address", death.address);
  }
  draft_.finish(record);
  record.stack = code.walked_stack_of(addresses, modules, stack_);
}

void EvidenceDecoder::take_end(Record& record) {
  has_end_ = false;
  record = end_;
  draft_.start(Heads::get().wait_end);
  draft_.add("result", error_);
  if (woken_ago_ != Duration{}) draft_.add("woken_ago", woken_ago_);
  draft_.finish(record);
}

void EvidenceDecoder::make_usage(Record& record, const ring::UsageHead& usage,
                                 ring::Nanos written) {
  draft_.start(Heads::get().usage);
  draft_.add("wall", base::between(Time(usage.since), Time(usage.until)));
  draft_.add("running", usage.cpu);
  draft_.add("system", usage.system);
  draft_.add("queued", usage.queued);
  draft_.add("voluntary_switches", usage.voluntary_switches);
  draft_.add("involuntary_switches", usage.involuntary_switches);
  draft_.add("minor_faults", usage.minor_faults);
  draft_.add("major_faults", usage.major_faults);
  draft_.add("ago", std::max(base::between(Time(usage.until), Time(written)), {}));
  draft_.finish(record);
}

void EvidenceDecoder::make_send(Record& record, const ring::SendHead& send, std::string_view object,
                                ring::Nanos written) {
  draft_.start(Heads::get().send);
  std::string_view rest = object;
  draft_.add_text("object", take_text(rest));
  add_connection(send.connection, object);
  draft_.add("ago", std::max(base::between(Time(send.at), Time(written)), {}));
  if (send.asked_tid != 0) {
    draft_.add("asked_ago", std::max(base::between(Time(send.asked_at), Time(written)), {}));
    draft_.add("asked_tid", send.asked_tid);
  }
  draft_.finish(record);
}

void EvidenceDecoder::add_connection(const ring::ConnectionHead& connection,
                                     std::string_view object) {
  using Is = ring::ConnectionHead::Is;
  if (connection.is == Is::nothing || connection.is > Is::network_socket) return;
  draft_.add_text("connection", model::name_of_connection(static_cast<model::Connection::Is>(
                                    static_cast<int>(connection.is) - 1)));
  draft_.add("inode", connection.inode);
  take_text(object);
  draft_.add_text("local", take_text(object));
  draft_.add_text("remote", take_text(object));
  if (connection.peer_pid != 0) draft_.add("peer_pid", connection.peer_pid);
  if (draft_.head().kind == Kind::begin && connection.asker <= ring::ConnectionHead::Asker::others)
    draft_.add_text("asker",
                    model::name_of_asker(static_cast<model::Connection::Asker>(connection.asker)));
}

void EvidenceDecoder::add_object(const StoredWait& wait, const CodeNames& code) {
  const WaitKind kind = sound_kind(wait.head.kind);
  const std::uint64_t target = wait.head.target;
  if (is_at_address(kind)) {
    draft_.add_text("object", code.variable_at(target, wait.modules));
    draft_.add_address("lock", target);
  } else if (!wait.object.empty() || target == ring::kNoTarget) {
    std::string_view rest = wait.object;
    draft_.add_text("object", take_text(rest));
    add_connection(wait.head.connection, wait.object);
  } else {
    draft_.add_text(
        "object", fmt::format("{} {}", kind == WaitKind::child ? "process" : "descriptor", target));
  }
}

void EvidenceDecoder::make_wait_begin(Record& record, const StoredWait& wait, CodeNames& code) {
  const ring::WaitHead& head = wait.head;
  const WaitKind kind = sound_kind(head.kind);
  const auto call = static_cast<std::size_t>(head.call);
  draft_.start(Heads::get().wait_begin);
  draft_.add_text(
      "call", call < std::size(ring::kBlockingCalls) ? ring::kBlockingCalls[call].name : "unknown");
  draft_.add_text("wait", model::name_of_wait(kind));
  add_object(wait, code);
  if (head.other_tid != 0) {
    draft_.add(is_lock(kind)                 ? "holder_tid"
               : kind == WaitKind::file_lock ? "holder_pid"
                                             : "waker_tid",
               head.other_tid);
  }
  draft_.add_text("holder_function", wait.holder_function);
  if (head.unrecorded != Duration{}) draft_.add("unrecorded", head.unrecorded);
  draft_.finish(record);
  record.seq.reset();
  record.span = static_cast<std::uint32_t>(head.since.count());
  record.stack = code.walked_stack_of(wait.addresses, wait.modules, stack_);
}

void EvidenceDecoder::make_outlier(Record& record, const ring::Outlier& outlier,
                                   std::string_view name, bool is_past) {
  draft_.start(Heads::get().outlier);
  draft_.add_text("of", name);
  if (outlier.of != ring::Outlier::Of::open_span)
    draft_.add("length", base::between(Time(outlier.from), Time(outlier.until)));
  draft_.add("past", is_past);
  draft_.add("cut", outlier.is_cut != 0);
  draft_.finish(record);
}

}  // namespace lookback::buffer
