#include "reader/trace.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "base/durations.hpp"
#include "buffer/finder.hpp"
#include "model/keys.hpp"
#include "packed/choice.hpp"
#include "reader/progress.hpp"
#include "stream/merge.hpp"

namespace lookback::reader {
namespace {

class Labelled final : public stream::Stage {
 public:
  Labelled(std::unique_ptr<Source> source, const SourceLabel& label)
      : Stage(std::move(source)), label_(&label) {}

  stream::Batch next_batch() override {
    const stream::Batch batch = input().next_batch();
    for (Record& record : batch) record.source = label_;
    return batch;
  }

  [[nodiscard]] stream::Fates fates() const override {
    stream::Fates by_key;
    for (const auto& [pid, fate] : input().fates()) by_key[model::process_key(pid, label_)] = fate;
    return by_key;
  }

 private:
  const SourceLabel* label_;
};

std::unique_ptr<stream::BatchSource> start_reading(OpenedSource& source, bool needs_stacks) {
  if (source.records && !(needs_stacks && source.lacks_stacks)) return std::move(source.records);
  return source.again(needs_stacks);
}

void refuse_repeats(const std::vector<std::string>& names) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : names) {
    std::error_code error;
    const auto pid = buffer::parse_pid(name);
    const std::string identity =
        pid ? std::to_string(*pid) : std::filesystem::canonical(name, error).string();
    if (const auto [first, is_new] = seen.emplace(identity, name); !is_new && !error) {
      throw UsageError(fmt::format(
          "'{}' and '{}' are the same source, whose records would count twice: name it once",
          first->second, name));
    }
  }
}

}  // namespace

OpenedTrace::OpenedTrace(const std::vector<std::string>& names,
                         std::vector<stream::EventPair> pairs)
    : pairs_(std::move(pairs)) {
  if (names.size() > model::kMaxSources) {
    throw UsageError(fmt::format("{} sources are too many to read at once: the most is {}",
                                 names.size(), model::kMaxSources));
  }
  refuse_repeats(names);
  for (const std::string& name : names)
    add(name, open_source(name, stacks_, /*needs_stacks=*/false));
}

OpenedTrace::OpenedTrace(const buffer::Buffers& buffers, std::vector<stream::EventPair> pairs)
    : pairs_(std::move(pairs)) {
  add("", open_history(buffers, stacks_));
}

void OpenedTrace::add(const std::string& name, OpenedSource opened) {
  notes_.insert(notes_.end(), opened.notes.begin(), opened.notes.end());
  hosts_.push_back(opened.host);
  index_ = pairs_.empty() ? std::min(index_, opened.index) : stream::Index::none;
  members_.push_back({{name, static_cast<std::uint32_t>(members_.size())}, std::move(opened)});
}

OpenedTrace::OpenedTrace(const std::string& name, std::uint32_t number,
                         std::vector<stream::EventPair> pairs)
    : OpenedTrace(std::vector{name}, std::move(pairs)) {
  members_.front().label = {"", number};
}

// Machines of one name have not booted in the same millisecond.
bool OpenedTrace::share_a_clock(std::uint32_t one, std::uint32_t other) const {
  const std::scoped_lock lock(mutex_);
  const auto& first = members_.at(one).source.epoch_offset;
  const auto& second = members_.at(other).source.epoch_offset;
  return first && second && hosts_[one] == hosts_[other] &&
         std::chrono::abs(base::between(Time(*first), Time(*second))) <
             std::chrono::milliseconds(1);
}

std::unique_ptr<stream::BatchSource> OpenedTrace::read(const stream::Part& part) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::unique_ptr<Source>> sources;
  for (Member& member : members_) {
    if (part.source.value_or(member.label.number) != member.label.number) continue;
    auto source = stream::within(
        stream::pair_events(start_reading(member.source, part.needs_stacks), pairs_), part.range);
    source->narrow_to(part.interest);
    if (members_.size() > 1 || member.label.number != 0)
      source = std::make_unique<Labelled>(std::move(source), member.label);
    sources.push_back(std::move(source));
  }
  if (!shows_progress_since_) return stream::merge(std::move(sources));
  return with_progress(stream::merge(std::move(sources)), *shows_progress_since_,
                       index_ != stream::Index::none);
}

std::optional<stream::Sampling> OpenedTrace::sample(std::string_view name, Time until) const {
  if (index_ != stream::Index::outline) return std::nullopt;
  packed::Files files;
  for (const Member& member : members_) stream::append(files, member.source.packed);
  return packed::sample(files, name, until);
}

}  // namespace lookback::reader
