#include "model/views.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <lookback/detail/addons.hpp>
#include <lookback/detail/code.hpp>
#include <lookback/value.hpp>

#include "base/durations.hpp"

namespace lookback::model {
namespace {

// The keys of the built-in fields, in the order of kKeyNames.
enum class Key : std::uint8_t {
  state,
  cpu,
  on,
  period,
  lock,
  lock_name,
  wait,
  holder_tid,
  holder_function,
  result,
  address,
  weight,
  followed,
  call,
  object,
  waker_tid,
  holder_pid,
  unrecorded,
  wall,
  ago,
  running,
  system,
  queued,
  voluntary_switches,
  minor_faults,
  major_faults,
  signal,
  length,
  past,
  cut,
  connection,
  inode,
  local,
  remote,
  peer_pid,
  asker,
  asked_ago,
  asked_tid,
  resumed_id,
  parent_id,
  woken_ago,
  waker_pid,
  waker,
};
constexpr std::array<std::string_view, 43> kKeyNames{
    "state",        "cpu",          "on",
    "period",       "lock",         "lock_name",
    "wait",         "holder_tid",   "holder_function",
    "result",       "address",      "weight",
    "followed",     "call",         "object",
    "waker_tid",    "holder_pid",   "unrecorded",
    "wall",         "ago",          "running",
    "system",       "queued",       "voluntary_switches",
    "minor_faults", "major_faults", "signal",
    "length",       "past",         "cut",
    "connection",   "inode",        "local",
    "remote",       "peer_pid",     "asker",
    "asked_ago",    "asked_tid",    "resumed_id",
    "parent_id",    "woken_ago",    "waker_pid",
    "waker"};
static_assert(kKeyNames.size() <= InternedType::kKeys);

constexpr std::array<std::string_view, 3> kStateNames{"running", "preempted", "blocked"};
constexpr std::array<std::string_view, 3> kConnectionNames{"pipe", "unix", "network"};
constexpr std::array<std::string_view, 3> kAskerNames{"nobody", "this_thread", "others"};
constexpr std::array<std::string_view, 19> kWaitNames{
    "mutex", "read",   "write",   "condition", "descriptor", "file",  "socket",
    "pipe",  "poll",   "sleep",   "file_lock", "semaphore",  "futex", "join",
    "child", "signal", "barrier", "queue",     "host_name"};
static_assert(kWaitNames.size() == static_cast<std::size_t>(WaitKind::host_name) + 1);

bool suits(Key key, const Field& field) {
  const bool is_integer = field.shape <= Shape::signed_int || field.shape == Shape::pointer;
  const bool is_word = key == Key::state || key == Key::on || key == Key::wait ||
                       key == Key::lock_name || key == Key::holder_function || key == Key::call ||
                       key == Key::object || key == Key::signal || key == Key::connection ||
                       key == Key::local || key == Key::remote || key == Key::asker ||
                       key == Key::waker;
  if (is_word) return field.shape == Shape::text || (is_integer && !field.labels.empty());
  const bool is_time = (key >= Key::unrecorded && key <= Key::queued) || key == Key::length ||
                       key == Key::asked_ago || key == Key::woken_ago;
  return is_time ? field.shape == Shape::duration : is_integer;
}

template <class... Keys>
bool has(const InternedType& type, Keys... keys) {
  return (... && (type.places[static_cast<std::size_t>(keys)] != 0));
}

Role role_for_scope(const InternedType& type) {
  if (type.file.starts_with(detail::code::kCallsFolder)) return Role::call;
  if (type.name.ends_with(kResumeSuffix) && has(type, Key::resumed_id)) return Role::resume;
  if (type.name == kTraceName && has(type, Key::parent_id)) return Role::trace;
  if (type.name != kLockName && type.name != kWaitName) return Role::none;
  const bool is_whole = type.kind == Kind::begin
                            ? has(type, type.name == kLockName ? Key::lock : Key::call, Key::wait)
                            : has(type, Key::result);
  return is_whole ? Role::wait : Role::none;
}

Role role_for_event(const InternedType& type) {
  if (type.name == kExitName) return Role::exit;
  if (type.name == kThrottledName) return Role::throttled;
  if (type.name == detail::addons::kStillWaiting) return Role::still_waiting;
  if (type.name == kUnlockName && has(type, Key::lock)) return Role::release;
  if (type.name == kAllocName && has(type, Key::address, Key::weight)) return Role::alloc;
  if (type.name == kFreeName && has(type, Key::address)) return Role::free;
  if (type.name == kUsageName &&
      has(type, Key::wall, Key::ago, Key::running, Key::system, Key::queued,
          Key::voluntary_switches, Key::minor_faults, Key::major_faults)) {
    return Role::usage;
  }
  if (type.name == kSendName && has(type, Key::ago, Key::connection, Key::inode)) return Role::send;
  if (type.name == kTraceparentName && has(type, Key::parent_id)) return Role::traceparent;
  if (type.name == kDeathName && has(type, Key::signal)) return Role::death;
  if (type.name == kOutlierName && has(type, Key::past, Key::cut)) return Role::outlier;
  return Role::none;
}

Role role_for(const InternedType& type) {
  if (type.kind == Kind::lost) return Role::loss;
  if (type.kind == Kind::branch) return Role::branch;
  if (type.kind == Kind::sched && has(type, Key::state)) return Role::sched;
  if (type.kind == Kind::sample && has(type, Key::on, Key::period)) return Role::sample;
  if (type.pairing == Pairing::thread) return role_for_scope(type);
  return type.kind == Kind::event ? role_for_event(type) : Role::none;
}

std::optional<Value> field_at(const Record& record, Key key) {
  const auto& type = static_cast<const InternedType&>(*record.type);
  const std::uint8_t place = type.places[static_cast<std::size_t>(key)];
  if (place == 0) return std::nullopt;
  return *std::next(fields_of(record).begin(), place - 1);
}

template <typename Number = std::uint64_t>
std::optional<Number> number_at(const Record& record, Key key) {
  const std::optional<Value> value = field_at(record, key);
  return value ? std::optional(static_cast<Number>(value->as_unsigned())) : std::nullopt;
}

// Never negative, whatever a damaged trace says.
std::optional<Duration> time_at(const Record& record, Key key) {
  const std::optional<Value> value = field_at(record, key);
  return value ? std::optional(std::max(value->as_duration(), Duration{})) : std::nullopt;
}

// Text, or the label of an enumeration.
std::string_view word_at(const Record& record, Key key) {
  const std::optional<Value> value = field_at(record, key);
  if (!value) return {};
  return value->shape() == Shape::text ? value->as_text() : value->label().value_or("");
}

template <typename Enum, std::size_t N>
std::optional<Enum> choice_at(const Record& record, Key key,
                              const std::array<std::string_view, N>& names) {
  const auto* const found = std::ranges::find(names, word_at(record, key));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

InternedType::InternedType(EventType type, std::uint32_t number)
    : EventType(std::move(type)), name_number(number) {
  for (std::size_t at = 0; at < std::min<std::size_t>(fields.size(), UINT8_MAX); ++at) {
    const auto key =
        static_cast<std::size_t>(std::ranges::find(kKeyNames, fields[at].key) - kKeyNames.begin());
    if (key < kKeyNames.size() && suits(static_cast<Key>(key), fields[at])) {
      places[key] = static_cast<std::uint8_t>(at + 1);
    }
  }
  role = role_for(*this);
}

std::optional<Switch> switch_of(const Record& record) {
  if (role_of(record) != Role::sched) return std::nullopt;
  const auto state = choice_at<SchedState>(record, Key::state, kStateNames);
  if (!state) return std::nullopt;
  return Switch{*state, number_at<std::uint32_t>(record, Key::cpu)};
}

std::string_view name_of_state(SchedState state) {
  return kStateNames.at(static_cast<std::size_t>(state));
}

std::optional<Sample> sample_of(const Record& record) {
  const auto period =
      role_of(record) == Role::sample ? number_at(record, Key::period) : std::nullopt;
  if (!period) return std::nullopt;
  return Sample{word_at(record, Key::on), *period, number_at<std::uint32_t>(record, Key::cpu)};
}

std::string_view name_of_wait(WaitKind kind) {
  return kWaitNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of_connection(Connection::Is is) {
  return kConnectionNames.at(static_cast<std::size_t>(is));
}

std::string_view name_of_asker(Connection::Asker asker) {
  return kAskerNames.at(static_cast<std::size_t>(asker));
}

std::optional<Connection> connection_of(const Record& record) {
  if (role_of(record) != Role::wait && role_of(record) != Role::send) return std::nullopt;
  const auto is = choice_at<Connection::Is>(record, Key::connection, kConnectionNames);
  const auto inode = number_at(record, Key::inode);
  if (!is || !inode) return std::nullopt;
  return Connection{*is,
                    *inode,
                    std::string(word_at(record, Key::local)),
                    std::string(word_at(record, Key::remote)),
                    number_at<std::uint32_t>(record, Key::peer_pid),
                    choice_at<Connection::Asker>(record, Key::asker, kAskerNames)
                        .value_or(Connection::Asker::others)};
}

std::optional<Send> send_of(const Record& record) {
  if (role_of(record) != Role::send) return std::nullopt;
  const auto asked_ago = time_at(record, Key::asked_ago);
  const auto asked_tid = number_at<std::uint32_t>(record, Key::asked_tid);
  return Send{
      base::plus(record.time, -time_at(record, Key::ago).value_or(Duration{})),
      asked_ago && asked_tid ? std::optional(base::plus(record.time, -*asked_ago)) : std::nullopt,
      asked_tid.value_or(0)};
}

std::optional<Resume> resume_of(const Record& record) {
  const auto id =
      role_of(record) == Role::resume ? number_at(record, Key::resumed_id) : std::nullopt;
  if (!id) return std::nullopt;
  return Resume{span_name_of(*record.type), *id};
}

std::string_view span_name_of(const EventType& interned) {
  const std::string_view name = interned.name;
  return name.substr(0,
                     name.size() - (role_of(interned) == Role::resume ? kResumeSuffix.size() : 0));
}

std::optional<std::uint64_t> parent_id_of(const Record& record) {
  if (role_of(record) != Role::trace && role_of(record) != Role::traceparent) return std::nullopt;
  const auto id = number_at(record, Key::parent_id);
  return id != 0U ? id : std::nullopt;
}

std::optional<WaitBegin> wait_begin_of(const Record& record) {
  if (role_of(record) != Role::wait) return std::nullopt;
  const auto kind = choice_at<WaitKind>(record, Key::wait, kWaitNames);
  if (!kind) return std::nullopt;
  // The add-on writes 0 for a holder that it doesn't know.
  const auto holder =
      number_at<std::uint32_t>(record, is_lock(*kind) ? Key::holder_tid : Key::waker_tid);
  const std::string_view call = word_at(record, Key::call);
  return WaitBegin{*kind,
                   number_at(record, Key::lock).value_or(0),
                   word_at(record, call.empty() ? Key::lock_name : Key::object),
                   call,
                   holder != 0U ? holder : std::nullopt,
                   word_at(record, Key::holder_function),
                   number_at<std::uint32_t>(record, Key::holder_pid),
                   time_at(record, Key::unrecorded).value_or(Duration{}),
                   number_at<std::uint32_t>(record, Key::waker_pid),
                   word_at(record, Key::waker)};
}

std::optional<bool> wait_succeeded(const Record& record) {
  const auto result = role_of(record) == Role::wait ? number_at(record, Key::result) : std::nullopt;
  return result ? std::optional(*result == 0) : std::nullopt;
}

Time woken_at(const Record& record) {
  const auto ago = role_of(record) == Role::wait ? time_at(record, Key::woken_ago) : std::nullopt;
  return base::plus(record.time, -ago.value_or(Duration{}));
}

std::optional<std::uint64_t> released_address(const Record& record) {
  if (role_of(record) == Role::release) return number_at(record, Key::lock);
  return role_of(record) == Role::free ? number_at(record, Key::address) : std::nullopt;
}

std::optional<Allocation> allocation_of(const Record& record) {
  if (role_of(record) != Role::alloc) return std::nullopt;
  const auto address = number_at(record, Key::address);
  const auto weight = number_at(record, Key::weight);
  if (!address || !weight) return std::nullopt;
  return Allocation{*address, *weight, number_at<bool>(record, Key::followed) == true};
}

std::optional<Usage> usage_of(const Record& record) {
  if (role_of(record) != Role::usage) return std::nullopt;
  const auto time = [&record](Key key) { return time_at(record, key).value_or(Duration{}); };
  const auto count = [&record](Key key) -> std::uint64_t {
    return number_at<std::uint32_t>(record, key).value_or(0);
  };
  const Time until = base::plus(record.time, -time(Key::ago));
  return Usage{base::plus(until, -time(Key::wall)),
               until,
               time(Key::running),
               time(Key::system),
               time(Key::queued),
               count(Key::voluntary_switches),
               count(Key::minor_faults),
               count(Key::major_faults)};
}

std::optional<Death> death_of(const Record& record) {
  if (role_of(record) != Role::death) return std::nullopt;
  return Death{word_at(record, Key::signal), number_at(record, Key::address)};
}

std::optional<Outlier> outlier_of(const Record& record) {
  if (role_of(record) != Role::outlier) return std::nullopt;
  const Time from = base::plus(record.time, Duration(1));
  const std::optional<Duration> length = time_at(record, Key::length);
  return Outlier{from, length ? std::optional(base::plus(from, *length)) : std::nullopt,
                 number_at<bool>(record, Key::past) == true,
                 number_at<bool>(record, Key::cut) == true};
}

}  // namespace lookback::model
