// `enable` and `disable`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.hpp"
#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "buffer/inventory.hpp"
#include "buffer/present.hpp"
#include "buffer/site_filter.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "filter/compile.hpp"
#include "settings/profile_items.hpp"

namespace lookback::cli {
namespace {

class Switch final : public Command {
 public:
  explicit Switch(bool on) : on_(on) {}

  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.argument("GLOBS", globs_,
                    "Names, file:line or levels, such as 'db.*,server.cpp:42,@trace', or parts of "
                    "profiling, such as samples");
    if (on_) parser.option("--filter", "EXPR", filter_, "Record only when this holds");
    parser.repeated_option(
        "--context", "LIST", contexts_,
        on_ ? "Also add these contexts: cpu, thread, errno, caller, stack, cpu_time"
            : "Remove these contexts, and leave the sites on");
    parser.option("--channel", "NAME", channel_, "Only the sites of this channel");
  }

  int run() override {
    filter::check_globs(globs_);
    const std::vector<std::byte> program = buffer::recording_filter(filter_);
    buffer::RuleList contexts;
    contexts.add_contexts(joined(contexts_));
    const buffer::Buffers buffers =
        buffer::find_process(process_, buffer::Access::write, buffer::Wanted::running);
    if (!filter_ && contexts_.empty() && !channel_ && switch_parts(buffers)) return kDone;
    const bool picks_any = buffer::check_against_sites(buffers, globs_, channel_, program);
    std::uint64_t sites = 0;
    std::uint64_t sites_on = 0;
    for (const auto& buffer : buffers) {
      const auto channel =
          channel_
              ? static_cast<std::uint8_t>(
                    buffer->channels_named(required("a value for --channel", channel_)).front())
              : settings::kAnyChannel;
      buffer::RuleList rules;
      if (on_ || contexts_.empty())
        rules.add({on_ ? settings::Action::toggle : settings::Action::disable, globs_, channel, 0,
                   program});
      settings::each_rule(contexts.bytes(), [&](const settings::Rule& rule) {
        rules.add({on_ ? rule.action : settings::Action::no_context,
                   rule.globs == "*" ? globs_ : rule.globs, channel, rule.contexts});
      });
      buffer::Control(*buffer).set(rules);
      for (const buffer::SiteInfo& site : buffer::sites_of(*buffer)) {
        sites += site.is_context ? 0 : 1;
        sites_on += !site.is_context && site.is_on ? 1 : 0;
      }
    }
    if (!picks_any) {
      say(
          fmt::format("'{}' matches no site yet, but holds for those loaded later. 'lookback list "
                      "{}' shows the sites",
                      globs_, process_));
    }
    say(fmt::format("{} of {} on", base::count_text(sites_on), base::count_text(sites, "site")));
    return kDone;
  }

 private:
  // Switches the parts of profiling that the list names. Returns true if it names nothing else.
  [[nodiscard]] bool switch_parts(const buffer::Buffers& buffers) const {
    buffer::Buffer& buffer = *buffers.back();
    const std::vector<buffer::SiteInfo> sites = buffer::sites_of(buffer);
    const ring::Profile& profile = buffer.header().profile;
    std::uint32_t on = 0;
    std::uint32_t off = 0;
    bool names_sites = false;
    for (std::string_view rest = globs_; !rest.empty();) {
      const filter::GlobItem item = filter::take_item(rest);
      const std::optional<ring::Part> part = settings::part_named(item.pattern);
      // A call site of the program's own may be called "usage" too.
      if (!part || std::ranges::any_of(sites, [&](const buffer::SiteInfo& site) {
            return site.type->name == item.pattern;
          })) {
        names_sites = true;
        continue;
      }
      (item.on == on_ ? on : off) |= bit_of(*part);
      if (item.on == on_ && (profile.available & bit_of(*part)) == 0) {
        say(fmt::format("process {} can't record '{}': start it with 'lookback run'", process_,
                        item.pattern));
        names_sites = true;
      }
    }
    if ((on | off) == 0) return false;
    for (const auto& each : buffers) buffer::Control(*each).switch_parts(on, off);
    const stream::Fate fate = buffer::fate_of(buffer);
    for (const std::string& note : fate.notes) say(note);
    say(fmt::format("profiling: {}",
                    fate.parts.empty() ? "off" : fmt::to_string(fmt::join(fate.parts, ", "))));
    return !names_sites;
  }

  bool on_;
  std::string process_;
  std::string globs_;
  Option filter_;
  std::vector<std::string> contexts_;
  Option channel_;
};

}  // namespace

std::unique_ptr<Command> enable_command() { return std::make_unique<Switch>(true); }
std::unique_ptr<Command> disable_command() { return std::make_unique<Switch>(false); }

}  // namespace lookback::cli
