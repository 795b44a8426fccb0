#include "buffer/control.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/units.hpp"
#include "buffer/attachment.hpp"
#include "buffer/control_file.hpp"
#include "buffer/resize.hpp"
#include "ring/files.hpp"
#include "ring/geometry.hpp"
#include "settings/switches.hpp"

namespace lookback::buffer {
namespace {

using settings::Action;
using settings::Rule;

std::vector<Rule> rules_in(ring::Bytes bytes) {
  std::vector<Rule> rules;
  settings::each_rule(bytes, [&](const Rule& rule) { rules.push_back(rule); });
  return rules;
}

bool is_same_rule(const Rule& a, const Rule& b) {
  return a.action == b.action && a.globs == b.globs && a.channel == b.channel &&
         a.contexts == b.contexts && std::ranges::equal(a.program, b.program);
}

bool only_names_sites(std::string_view globs) {
  while (!globs.empty()) {
    if (!filter::take_item(globs).on) return false;
  }
  return true;
}

bool makes_void(const Rule& later, const Rule& earlier) {
  const auto switches = [](const Rule& rule) {
    return rule.action == Action::toggle || rule.action == Action::disable;
  };
  const auto sets_contexts = [](const Rule& rule) {
    return rule.action == Action::context || rule.action == Action::no_context;
  };
  const bool covers =
      (later.channel == settings::kAnyChannel || later.channel == earlier.channel) &&
      (later.globs == "*" || (later.globs == earlier.globs && only_names_sites(later.globs)));
  // A site that is off has no use for a filter, and gets a new one when it is switched on.
  if (switches(later) && (switches(earlier) || earlier.action == Action::filter)) {
    return covers || (later.action == earlier.action && later.globs == earlier.globs &&
                      later.channel == earlier.channel);
  }
  return covers && sets_contexts(later) && sets_contexts(earlier) &&
         later.contexts == earlier.contexts;
}

}  // namespace

void RuleList::add(const Rule& rule) {
  ring::Packer measured;
  pack_rule(measured, rule);
  bytes_.resize(bytes_.size() + measured.size());
  ring::Packer packer{std::span(bytes_).last(measured.size())};
  pack_rule(packer, rule);
}

void RuleList::add_contexts(std::string_view list, std::uint8_t channel) {
  ring::Packer measured;
  if (const auto unknown = settings::pack_context_list(measured, list, channel)) {
    throw UsageError(
        fmt::format("'{}' is not a context: there are {}", *unknown, settings::kContextNames));
  }
  bytes_.resize(bytes_.size() + measured.size());
  ring::Packer packer{std::span(bytes_).last(measured.size())};
  settings::pack_context_list(packer, list, channel);
}

Control::Control(Buffer& buffer) : buffer_(&buffer) {
  if (buffer.is_copy())
    throw Error(buffer.path().string() + " is a saved copy, which can't be changed");
  const ring::Nanos deadline = ring::read_clock() + std::chrono::seconds(10);
  while (!ring::try_lock(buffer.fd(), ring::Lock::control)) {
    if (ring::read_clock() > deadline) {
      throw Error(fmt::format(
          "another command is changing process {} and seems to be stopped: resume or end it",
          buffer.identity().pid));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  // Otherwise a mark or a shrink could overwrite what the `record` above the process has yet to
  // read.
  if (base::Mapping control = ControlFile::map_parent_of(buffer))
    buffer.follow_parent(std::move(control));
}

Control::~Control() { unlock(*buffer_, ring::Lock::control); }

std::vector<Rule> Control::current_rules() {
  const ring::Bytes shared = settings::current_rules(buffer_->header());
  rules_copy_.assign(shared.begin(), shared.end());
  return rules_in(rules_copy_);
}

void Control::store(const std::vector<Rule>& rules) {
  RuleList list;
  for (const Rule& rule : rules) list.add(rule);
  if (list.bytes().size() > ring::kRulesSize) {
    throw Error(fmt::format(
        "process {} would have more than {} of rules: enabling or disabling '*' replaces them all",
        buffer_->identity().pid, base::size_text(ring::kRulesSize)));
  }
  if (!settings::set_rules(buffer_->header(), list.bytes())) {
    throw Error("no room for the new settings in " + buffer_->path().parent_path().string());
  }
  settings::refresh_switches(buffer_->catalog());
}

void Control::set(const RuleList& rules) {
  std::vector<Rule> all = current_rules();
  for (const Rule& rule : rules_in(rules.bytes())) {
    std::erase_if(all, [&](const Rule& earlier) { return makes_void(rule, earlier); });
    all.push_back(rule);
  }
  store(all);
}

void Control::add(const RuleList& rules) {
  std::vector<Rule> all = current_rules();
  std::ranges::copy(rules_in(rules.bytes()), std::back_inserter(all));
  store(all);
}

void Control::remove(const RuleList& rules) {
  std::vector<Rule> all = current_rules();
  for (const Rule& rule : rules_in(rules.bytes())) {
    const auto found = std::find_if(all.rbegin(), all.rend(),
                                    [&](const Rule& other) { return is_same_rule(rule, other); });
    if (found != all.rend()) all.erase(std::next(found).base());
  }
  store(all);
}

void Control::switch_parts(std::uint32_t on, std::uint32_t off) {
  ring::Profile& profile = buffer_->header().profile;
  profile.on.fetch_or(on & profile.available);
  profile.on.fetch_and(~off);
  settings::refresh_switches(buffer_->catalog());
}

std::uint64_t Control::resize(std::uint32_t channel, std::uint64_t size) {
  const std::uint64_t result = resize_ring(*buffer_, channel, size);
  settings::refresh_switches(buffer_->catalog());
  return result;
}

void Control::check_max_field(std::uint32_t channel, std::uint64_t size) const {
  const ring::Ring& ring = *buffer_->ring(channel);
  if (const std::uint32_t most = ring::largest_field(ring.sub_buffer_size()); size > most) {
    throw Error(fmt::format(
        "a field of {} bytes doesn't fit the sub-buffers of channel '{}', which take up to {}. "
        "Larger ones are set when the program starts: LOOKBACK_CHANNELS='{}: max-field={}'",
        size, buffer_->channel_name(channel), most, buffer_->channel_name(channel), size));
  }
}

void Control::set_max_field(std::uint32_t channel, std::uint64_t size) {
  check_max_field(channel, size);
  buffer_->ring(channel)->channel().max_field.store(static_cast<std::uint32_t>(size));
  settings::refresh_switches(buffer_->catalog());
}

void Control::clear(std::span<const LanePosition> positions) {
  for (const LanePosition& position : positions) {
    ring::Lane& lane = buffer_->ring(position.channel)->lane(position.lane);
    ring::raise_to(lane.cleared_until, position.time);
    ring::raise_to(lane.cleared_dropped, position.dropped);
    ring::raise_to(lane.cleared_stored, position.stored);
  }
  // That makes room in a channel that discards, unless a recorder has yet to read it.
  if (consumer_of(*buffer_)) return;
  for (const std::uint32_t channel : buffer_->channels_named("")) {
    ring::Ring& ring = *buffer_->ring(channel);
    for (std::uint32_t index = 0; index < ring.count(); ++index) {
      const auto seen = look_at(ring.at(index));
      if (!seen || seen->state.phase() != ring::Phase::full || seen->lane >= ring.lane_count())
        continue;
      const std::uint32_t records =
          seen->is_shared() ? seen->sub.descriptor->records.load() : seen->fill.records();
      if (seen->first_seq + records <= ring.lane(seen->lane).cleared_stored.load())
        mark_drained(*seen);
    }
    announce_room(ring.channel());
  }
}

void Control::mark(std::uint32_t channel, std::string_view text) {
  ring::Ring& ring = *buffer_->ring(channel);
  const std::string where = fmt::format("channel '{}' of process {}",
                                        buffer_->channel_name(channel), buffer_->identity().pid);
  if (ring.channel().wanted.load() == 0)
    throw Error(where + " has size 0: 'lookback resize' starts it again");
  if (const std::uint32_t most = ring::largest_field(ring.sub_buffer_size()); text.size() > most) {
    throw Error(fmt::format("the text has {} bytes, and a mark in {} can have {}", text.size(),
                            where, most));
  }
  const auto size = static_cast<std::uint32_t>(text.size());
  ring::Reservation reservation;
  if (!reserve_shared(
          ring, 0, ring::Patience::for_consumer,
          [&](const ring::SharedLease&) { return sizeof(ring::Tag) + sizeof size + size; },
          [] { return ring::read_clock(); }, reservation)) {
    throw Error(where + " is full, so the mark is counted as lost");
  }
  std::ranges::copy(ring::bytes_of(text),
                    ring::store(ring::store(reservation.body(), ring::Tag::mark), size));
  reservation.sign(0, ring::SharedHeader::kUnnumbered);
  commit_shared(reservation);
}

}  // namespace lookback::buffer
