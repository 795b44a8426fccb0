#include "sources/probes/function_probes.hpp"

#include "filter/text.hpp"

namespace lookback::sources {
namespace {

// More calls than this at once on one thread are most likely ones whose exits are never seen.
constexpr std::size_t kMostOpenCalls = std::size_t{1} << 20;
// Fibers that share a thread return out of turn, but a search of all would make deep recursion
// slow.
constexpr std::ptrdiff_t kDeepestSearch = 4096;

constexpr std::string_view kThrowing = "_Unwind_RaiseException";
constexpr std::string_view kCatching = "__cxa_begin_catch";
constexpr std::string_view kJumping = "longjmp siglongjmp _longjmp __longjmp_chk";

ProbeValue stack_value(const std::string& place = "%sp") {
  return {place, {"", Shape::pointer, 8}};
}

}  // namespace

void FunctionProbes::add(ProbeSite site, const Site& role) {
  add_site(std::move(site));
  sites_.push_back(role);
}

bool FunctionProbes::add_function(ProbedFile& file, const std::string& name,
                                  const FunctionCode& code, const EntryValues& values) {
  EventType begin{.name = name, .kind = Kind::begin, .pairing = Pairing::thread};
  EventType returned = begin;
  returned.kind = Kind::end;
  EventType left = returned;
  for (const ProbeValue& value : values.values) begin.fields.push_back(value.field);
  if (values.result) returned.fields.push_back(values.result->field);
  left.fields.push_back(
      {.key = "left_by",
       .size = 1,
       .labels = {{"tail_call", 1}, {"exception", 2}, {"longjmp", 3}, {"exec", 4}}});
  const auto [known, is_new] = entries_.try_emplace({&file, code.entry}, functions_.size());
  const std::size_t function = known->second;
  if (!is_new) return functions_[function].begin == &intern(begin);
  functions_.push_back(
      {&intern(begin), &intern(returned), &intern(left), code.loops_to(values.address)});

  constexpr symbols::FrameAddress kAtEntry{symbols::Registers::kStackPointer, 8};
  const symbols::FrameAddress frame =
      values.address == code.entry ? kAtEntry
                                   : file.call_frames().frame_address_at(values.address).value();
  ProbeSite entry{&file, values.address, 0, {stack_value(register_place(frame.base).value())}, name,
                  true};
  entry.values.insert(entry.values.end(), values.values.begin(), values.values.end());
  Site entry_role{Role::entry, function, Left::by_return, frame.offset - 8};
  for (const FunctionCode::Exit& exit : code.exits) {
    const Left how = exit.is_tail_call ? Left::by_tail_call : Left::by_return;
    const bool has_result = values.result && !exit.is_tail_call;
    // Of two probes at one address, either may fire first.
    if (exit.address == entry.address) {
      entry_role.role = Role::entry_and_exit;
      entry_role.left = how;
      entry_role.result_place = entry.values.size();
      if (has_result) entry.values.push_back(*values.result);
      continue;
    }
    ProbeSite site{&file, exit.address, 0, {stack_value()}, name};
    if (has_result) site.values.push_back(*values.result);
    add(std::move(site), {Role::exit, function, how, 0, 1});
  }
  if (entry_role.role == Role::entry) entry_role.result_place = entry.values.size();
  add(std::move(entry), entry_role);
  return true;
}

void FunctionProbes::add_leaps(ProbedFile& file) {
  if (!searched_for_leaps_.insert(&file).second) return;
  std::set<std::uint64_t> added;
  const auto add_once = [&](std::uint64_t address, Role role, Left left) {
    const char* const label = left == Left::by_exception ? "exceptions" : "longjmp";
    if (added.insert(address).second)
      add({&file, address, 0, {stack_value()}, label}, {role, 0, left});
  };
  for (const auto& [entry, name] : file.elf().named_symbols()) {
    if (entry.st_shndx == SHN_UNDEF || GELF_ST_TYPE(entry.st_info) != STT_FUNC) continue;
    if (name == kThrowing) add_once(entry.st_value, Role::leap_start, Left::by_exception);
    if (name == kCatching) add_once(entry.st_value, Role::leap_end, Left::by_exception);
    if (!filter::is_one_of(name, kJumping)) continue;
    add_once(entry.st_value, Role::leap_start, Left::by_longjmp);
    for (const std::uint64_t landing : landings_of(file, entry.st_value))
      add_once(landing, Role::leap_end, Left::by_longjmp);
  }
}

void FunctionProbes::on_hit(const ThreadMoment& at, std::size_t number, const ProbeHit& hit,
                            Sink& sink) {
  const Site& site = sites_[number];
  const std::uint64_t slot = hit.number(0) + static_cast<std::uint64_t>(site.to_return_address);
  if (site.role == Role::entry || site.role == Role::entry_and_exit)
    enter(at, site, hit, slot, sink);
  if (site.role == Role::exit || site.role == Role::entry_and_exit)
    leave(at, site, hit, slot, sink);
  if (site.role == Role::leap_start) threads_[at.tid].leap_starts.push_back(slot);
  if (site.role != Role::leap_end) return;
  // A destructor may throw and catch an exception of its own while another is on its way.
  std::vector<std::uint64_t>& starts = threads_[at.tid].leap_starts;
  if (starts.empty()) return;
  const std::uint64_t from = starts.back();
  starts.pop_back();
  if (from <= slot) return end_calls(at, from, slot, site.left, sink);
  // It leaves a signal handler whose own stack is higher up, and then the calls that were
  // interrupted.
  const std::vector<Call>& open = threads_[at.tid].open;
  const auto outer = std::find_if(open.rbegin(), open.rend(), [from](const Call& call) {
    return call.return_address_at < from;
  });
  if (outer == open.rend() || outer->return_address_at > slot) return;
  end_calls(at, from, UINT64_MAX, site.left, sink);
  end_calls(at, 0, slot, site.left, sink);
}

void FunctionProbes::enter(const ThreadMoment& at, const Site& site, const ProbeHit& hit,
                           std::uint64_t slot, Sink& sink) {
  Thread& thread = threads_[at.tid];
  const Function& function = functions_[site.function];
  const bool is_again = !thread.open.empty() && thread.open.back().return_address_at == slot &&
                        thread.open.back().function == site.function;
  if (is_again && function.loops_to_entry) return;
  if (is_again || thread.open.size() == kMostOpenCalls) {
    // That call was left in a way that has no probe, at a time that is unknown.
    tasks().emit_unseen_end({at.pid, at.tid, thread.open.back().since}, at.time, sink);
    thread.open.pop_back();
  }
  fields_.clear();
  const bool is_whole = hit.append_values(1, site.result_place, fields_);
  thread.open.push_back({site.function, slot, ++thread.count, at.time, std::nullopt});
  ++calls_;
  tasks().emit(at, Tasks::Writer::probes,
               {.type = function.begin,
                .span = thread.count,
                .fields = fields_.bytes(),
                .truncated = !is_whole},
               sink);
}

void FunctionProbes::leave(const ThreadMoment& at, const Site& site, const ProbeHit& hit,
                           std::uint64_t slot, Sink& sink) {
  std::vector<Call>& open = threads_[at.tid].open;
  const auto last = open.rbegin() + std::min(std::ssize(open), kDeepestSearch);
  const auto found = std::find_if(open.rbegin(), last, [&](const Call& call) {
    return call.return_address_at == slot && call.function == site.function;
  });
  if (found == last) return;
  fields_.clear();
  const Function& function = functions_[site.function];
  const bool has_returned = site.left == Left::by_return;
  if (!has_returned) fields_.put(site.left);
  const bool is_whole = !has_returned || hit.append_values(site.result_place, SIZE_MAX, fields_);
  found->ending = {has_returned ? function.returned : function.left, std::string(fields_.text()),
                   is_whole};
  // A function that passes its call on shares the other's exits, whose probes fire in any order.
  if (found != open.rbegin() && std::prev(found)->return_address_at == slot) return;
  for (auto call = std::next(found).base(); call->ending && call->return_address_at == slot;) {
    const Ending& ending = call->ending.value();
    tasks().emit(at, Tasks::Writer::probes,
                 {.type = ending.type,
                  .span = call->number,
                  .fields = base::bytes_of(ending.fields),
                  .truncated = !ending.is_whole},
                 sink);
    call = open.erase(call);
    if (call == open.begin()) break;
    --call;
  }
}

void FunctionProbes::end_call(const ThreadMoment& at, const Call& call, Left left, Sink& sink) {
  tasks().emit(at, Tasks::Writer::probes,
               {.type = functions_[call.function].left,
                .span = call.number,
                .fields = std::as_bytes(std::span(&left, 1))},
               sink);
}

void FunctionProbes::end_calls(const ThreadMoment& at, std::uint64_t from, std::uint64_t to,
                               Left left, Sink& sink) {
  std::vector<Call>& open = threads_[at.tid].open;
  while (!open.empty() && open.back().return_address_at >= from &&
         open.back().return_address_at <= to) {
    end_call(at, open.back(), left, sink);
    open.pop_back();
  }
}

void FunctionProbes::on_hits_lost() {
  for (auto& [tid, thread] : threads_) thread = {.count = thread.count};
}

void FunctionProbes::observe(const PerfMessage& message, Sink& sink) {
  Uprobes::observe(message, sink);
  if (const auto* const name = std::get_if<PerfName>(&message.what);
      name != nullptr && name->by_exec)
    end_calls(moment_of(message), 0, UINT64_MAX, Left::by_exec, sink);
  if (std::holds_alternative<PerfExit>(message.what)) threads_.erase(message.tid);
}

}  // namespace lookback::sources
