#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "filter/compile.hpp"
#include "filter/mistake.hpp"
#include "filter/site_globs.hpp"
#include "stream/selection.hpp"
#include "stream/selection_filter.hpp"

namespace lookback::stream {
namespace {

filter::SiteName site_of(const EventType& type) {
  return {type.name, type.file, type.line, type.level};
}

// `-*,db.*` is a way to say "only db.*", not a wish to hide losses.
bool hides_losses(std::string_view globs, const EventType& lost) {
  bool hidden = false;
  while (!globs.empty()) {
    const filter::GlobItem item = filter::take_item(globs);
    const bool is_particular = item.pattern.find_first_not_of('*') != std::string_view::npos;
    if (item.matches(site_of(lost)) && (item.on || is_particular)) {
      hidden = !item.on;
    }
  }
  return hidden;
}

}  // namespace

class Matcher::State {
 public:
  explicit State(const Selection& selection)
      : events_(selection.events), channel_(selection.channel) {
    if (!events_.empty()) {
      filter::check_globs(events_);
    }
    if (!selection.filter.empty()) {
      filter_.emplace(selection.filter);
    }
  }

  bool matches(const Record& record) {
    if (!channel_.empty() && !is_in_channel(*record.origin)) {
      return false;
    }
    const Plan& plan = plan_for(*record.type);
    return plan.selected && (!plan.filtered || filter_->accepts(record, plan.bindings));
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    // Where no record was looked at, every name would be reported.
    if (plans_.empty()) {
      if (other_channels_.empty()) {
        return {};
      }
      return {fmt::format("no record is in the channel '{}': the records are in '{}'", channel_,
                          fmt::join(other_channels_, "', '"))};
    }
    std::vector<std::string> sentences = unmatched_globs();
    if (filter_) {
      const std::vector<std::string> unknown = filter_->unknown_names();
      sentences.insert(sentences.end(), unknown.begin(), unknown.end());
    }
    return sentences;
  }

  [[nodiscard]] bool uses_duration() const {
    return filter_ && filter_->program().uses(filter::Builtin::duration);
  }

 private:
  // What is decided once for all records of a type.
  struct Plan {
    const EventType* type = nullptr;
    bool selected = false;
    bool filtered = false;
    RecordFilter::Bindings bindings{};
  };

  bool is_in_channel(const Origin& origin) {
    const std::string_view channel =
        origin.channel.empty() ? std::string_view("default") : origin.channel;
    if (channel == channel_) {
      return true;
    }
    if (plans_.empty() && !other_channels_.contains(channel)) {
      other_channels_.emplace(channel);
    }
    return false;
  }

  const Plan& plan_for(const EventType& type) {
    if (type.index >= plans_.size()) {
      plans_.resize(std::size_t{type.index} + 1);
    }
    Plan& plan = plans_[type.index];
    if (plan.type != &type) {
      const bool is_loss = type.kind == Kind::lost;
      plan = {.type = &type,
              .selected =
                  is_loss ? !hides_losses(events_, type) : filter::selects(events_, site_of(type)),
              .filtered = filter_ && !is_loss,
              .bindings = filter_ ? filter_->bind(type) : RecordFilter::Bindings{}};
    }
    return plan;
  }

  // Switching off what isn't there does no harm, so only the other items are reported.
  [[nodiscard]] std::vector<std::string> unmatched_globs() const {
    std::set<std::string> names;
    for (const Plan& plan : plans_) {
      if (plan.type != nullptr) {
        names.insert(plan.type->name);
      }
    }
    std::vector<std::string> sentences;
    for (std::string_view globs = events_; !globs.empty();) {
      const filter::GlobItem item = filter::take_item(globs);
      const auto is_matched = [&](const Plan& plan) {
        return plan.type != nullptr && item.matches(site_of(*plan.type));
      };
      if (item.on && !item.text.empty() && std::none_of(plans_.begin(), plans_.end(), is_matched)) {
        sentences.push_back(fmt::format("no record matches '{}': the nearest name is '{}'",
                                        item.text, *filter::nearest(item.pattern, names)));
      }
    }
    return sentences;
  }

  std::string events_;
  std::string channel_;
  std::optional<RecordFilter> filter_;
  std::vector<Plan> plans_;                            // by EventType::index
  std::set<std::string, std::less<>> other_channels_;  // seen before any record in `channel_`
};

Matcher::Matcher(const Selection& selection) : state_(std::make_unique<State>(selection)) {}
Matcher::Matcher(Matcher&& other) noexcept = default;
Matcher& Matcher::operator=(Matcher&& other) noexcept = default;
Matcher::~Matcher() = default;

bool Matcher::matches(const Record& record) { return state_->matches(record); }
std::vector<std::string> Matcher::warnings() const { return state_->warnings(); }
bool Matcher::uses_duration() const { return state_->uses_duration(); }

}  // namespace lookback::stream
