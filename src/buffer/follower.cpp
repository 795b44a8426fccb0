#include "buffer/follower.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "base/digits.hpp"
#include "filter/text.hpp"

namespace lookback::buffer {

Cursor Cursor::parse(std::string_view text) {
  std::array<std::uint64_t, 4> numbers{};
  std::string_view rest = filter::trim(text);
  if (filter::take(rest, '"') && rest.ends_with('"')) rest.remove_suffix(1);
  for (std::uint64_t& number : numbers) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number, 16);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    if (error != std::errc() ||
        !(&number == &numbers.back() ? rest.empty() : filter::take(rest, '-'))) {
      throw UsageError(fmt::format(
          "'{}' is not a cursor: give 'now', or the \"cursor\" of a line of 'tail --json'", text));
    }
  }
  return {static_cast<std::uint32_t>(numbers[0]), ring::Nanos(numbers[1] - 1), numbers[2],
          numbers[3]};
}

std::string_view Cursor::text(Letters& letters) const {
  char* out = letters.data();
  for (const std::uint64_t number :
       {std::uint64_t{source}, static_cast<std::uint64_t>(time.count()) + 1, ties, accounted}) {
    out = base::store_hex(out, number);
    *out++ = '-';
  }
  return {letters.data(), out - 1};
}

Follower::Follower(std::shared_ptr<FollowedProcess> process, const std::optional<Cursor>& from,
                   model::StackPool* stacks, std::vector<std::vector<RescuedParcel>> restored)
    : process_(std::move(process)), merge_(process_->buffers(), stacks) {
  const ring::Identity identity = process_->buffers().front()->identity();
  epoch_offset_ = identity.epoch_offset;
  cursor_.source = static_cast<std::uint32_t>(identity.process);
  if (from) {
    if (from->source != cursor_.source) {
      throw UsageError(
          fmt::format("the cursor is not from this process {}: leave it out to read from the start",
                      identity.pid));
    }
    cursor_ = *from;
    is_resuming_ = true;
  }
  for (std::size_t index = 0; index < restored.size(); ++index)
    merge_.restore(index, std::move(restored[index]));
  look();
}

bool Follower::look() {
  if (held_ != nullptr) return true;
  // The allowance is for a writer that was preempted between reading the clock and publishing.
  complete_until_ = Time(ring::read_clock() + epoch_offset_ - std::chrono::milliseconds(50));
  was_running_ = process_->is_running();
  merge_.extend(process_->buffers());
  merge_.look();
  if (!merge_.holds_records()) return merge_.has_ended() && !was_running_;
  // The second look settles all that the first found.
  merge_.look();
  return true;
}

const Record* Follower::next() {
  if (is_resuming_) [[unlikely]] {
    if (const Record* missed = skip_to_cursor()) return missed;
  }
  const Record* record = held_ != nullptr ? std::exchange(held_, nullptr) : merge_.next_settled();
  if (credit_ != 0) [[unlikely]]
    record = settle(record);
  if (record != nullptr) {
    cursor_.pass(*record, merge_.written_at());
  } else {
    at_end_ = merge_.has_ended() && !was_running_;
  }
  return record;
}

// Counts all that comes before the cursor, lost or not. What the cursor hadn't counted was missed.
const Record* Follower::skip_to_cursor() {
  is_resuming_ = false;
  std::uint64_t before = 0;
  std::uint64_t ties = 0;
  Time time{};
  Loss missed{0, {}, {}};
  std::string cause = "overwritten";
  while ((held_ = merge_.next_settled()) != nullptr) {
    const ring::Nanos at = merge_.written_at();
    const bool is_loss = held_->type->kind == Kind::lost;
    if (at > cursor_.time || (at == cursor_.time && !is_loss && ties++ == cursor_.ties)) break;
    before += written_records_in(*held_);
    if (is_loss || time == Time{}) time = held_->time + (cursor_.time - at);
    // The losses that reach past the cursor say who lost records, and why.
    if (is_loss && loss_of(*held_).until >= time) {
      const bool is_first = missed.until == Time{};
      if (is_first || loss_origin_ != *held_->origin) {
        loss_origin_ =
            is_first ? *held_->origin : Origin{loss_origin_.pid, 0, loss_origin_.process};
      }
      missed.until = std::max(missed.until, loss_of(*held_).until);
      cause = loss_of(*held_).cause;
    } else if (loss_origin_.pid == 0) {
      loss_origin_ = {held_->origin->pid, 0, held_->origin->process};
    }
  }
  if (before <= cursor_.accounted) {
    credit_ = cursor_.accounted - before;
    return nullptr;
  }
  missed = {before - cursor_.accounted, std::max(missed.until, time), cause};
  cursor_.accounted = before;
  return &loss_.emplace(&loss_origin_, time, missed).record();
}

// Passes over losses that an earlier reader has reported.
const Record* Follower::settle(const Record* record) {
  for (; record != nullptr && record->type->kind == Kind::lost && credit_ != 0;
       record = merge_.next_settled()) {
    Loss loss = loss_of(*record);
    const std::uint64_t known = std::min(credit_, loss.count);
    credit_ -= known;
    loss.count -= known;
    if (loss.count != 0) return &loss_.emplace(record->origin, record->time, loss).record();
  }
  return record;
}

}  // namespace lookback::buffer
