// `enable` and `disable`.
#include <fmt/format.h>

#include "capture/control.hpp"
#include "capture/finder.hpp"
#include "capture/inventory.hpp"
#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "filter/compile.hpp"

namespace lookback::cli {
namespace {

class Switch final : public Command {
 public:
  explicit Switch(bool on) : on_(on) {}

  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.argument("GLOBS", globs_,
                    "Names, file:line or levels, such as 'db.*,server.cpp:42,@trace'");
    if (on_) parser.option("--filter", "EXPR", filter_, "Record only when this holds");
    parser.repeated_option(
        "--context", "LIST", contexts_,
        on_ ? "Also add these contexts: cpu, thread, errno, caller, stack, cpu_time"
            : "Remove these contexts, and leave the sites on");
    parser.option("--channel", "NAME", channel_, "Only the sites of this channel");
  }

  int run() override {
    filter::check_globs(globs_);
    const std::vector<std::byte> program = recording_filter(filter_);
    capture::RuleList contexts;
    contexts.add_contexts(joined(contexts_));
    const capture::Buffers buffers =
        capture::find_process(process_, capture::Access::write, capture::Wanted::running);
    const bool picks_any = check_against_sites(buffers, globs_, channel_, program);
    std::uint64_t sites = 0;
    std::uint64_t sites_on = 0;
    for (const auto& buffer : buffers) {
      const auto channel =
          channel_
              ? static_cast<std::uint8_t>(
                    buffer->channels_named(required("a value for --channel", channel_)).front())
              : settings::kAnyChannel;
      capture::RuleList rules;
      if (on_ || contexts_.empty())
        rules.add({on_ ? settings::Action::toggle : settings::Action::disable, globs_, channel, 0,
                   program});
      settings::each_rule(contexts.bytes(), [&](const settings::Rule& rule) {
        rules.add({on_ ? rule.action : settings::Action::no_context,
                   rule.globs == "*" ? globs_ : rule.globs, channel, rule.contexts});
      });
      capture::Control(*buffer).set(rules);
      for (const capture::SiteInfo& site : capture::sites_of(*buffer)) {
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
    say(fmt::format("{} of {} on", capture::count_text(sites_on),
                    capture::count_text(sites, "site")));
    return kDone;
  }

 private:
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
