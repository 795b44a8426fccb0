#include "capture/source_set.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "capture/finder.hpp"
#include "capture/history.hpp"
#include "capture/sources.hpp"
#include "model/keys.hpp"
#include "model/merge.hpp"
#include "model/spans.hpp"

namespace lookback::capture {
namespace {

class Labelled final : public Source {
 public:
  Labelled(std::unique_ptr<Source> source, const SourceLabel& label)
      : source_(std::move(source)), label_(&label) {}

  const Record* next() override {
    const Record* const record = source_->next();
    if (record == nullptr) return nullptr;
    copy_ = *record;
    copy_.source = label_;
    return &copy_;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }
  void skip_to(Time time) override { source_->skip_to(time); }

 private:
  std::unique_ptr<Source> source_;
  const SourceLabel* label_;
  Record copy_;
};

void refuse_repeats(const std::vector<std::string>& names) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : names) {
    std::error_code error;
    const auto pid = parse_pid(name);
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

SourceSet::SourceSet(const std::vector<std::string>& names) {
  if (names.size() > model::kMaxSources) {
    throw UsageError(fmt::format("{} sources are too many to read at once: the most is {}",
                                 names.size(), model::kMaxSources));
  }
  refuse_repeats(names);
  for (const std::string& name : names) {
    OpenedSource opened = open_source(name);
    notes_.insert(notes_.end(), opened.notes.begin(), opened.notes.end());
    hosts_.push_back(opened.host);
    members_.push_back(
        {{name, static_cast<std::uint32_t>(members_.size())}, std::move(opened.records)});
  }
}

SourceSet::~SourceSet() = default;

std::unique_ptr<Source> SourceSet::read(const std::vector<model::EventPair>& pairs) {
  std::vector<std::unique_ptr<Source>> sources;
  for (Member& member : members_) {
    std::unique_ptr<Source> source;
    if (const auto* history = dynamic_cast<const History*>(member.unread.get())) {
      source = history->again();
    } else {
      source = member.unread ? std::move(member.unread) : open_source(member.label.name).records;
    }
    // Each by itself, or a begin on one host could meet an end on another.
    source = model::pair_events(model::pair_spans(std::move(source)), pairs);
    if (members_.size() > 1) source = std::make_unique<Labelled>(std::move(source), member.label);
    sources.push_back(std::move(source));
  }
  return model::merge(std::move(sources));
}

}  // namespace lookback::capture
