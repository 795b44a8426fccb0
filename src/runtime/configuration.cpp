#include "runtime/configuration.hpp"

#include <cstdlib>

#include "ring/files.hpp"
#include "runtime/evidence.hpp"
#include "runtime/system.hpp"
#include "runtime/warning.hpp"

namespace lookback::runtime {
namespace {

using settings::choose;

constexpr std::uint32_t kMostPanicRecords = 100'000;
constexpr std::string_view kOn = "on 1 yes true";
constexpr std::string_view kOff = "off 0 no false";

char control_at_load[512];

// Empty in a set-uid program.
std::string_view variable(const char* name) noexcept {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

// Reads the options first and then the environment, each through the same checks.
class Configurer {
 public:
  explicit Configurer(Configuration& configuration) noexcept
      : to_(configuration), rules_(configuration.rules) {
    to_.profile = {};
    to_.profile.on = has_profile_library() ? settings::kAllParts : 0;
    to_.available_parts = to_.profile.on | bit_of(ring::Part::usage);
  }

  bool read_options(const lookback_options& options) noexcept {
    where_ = "lookback_start";
    if (options.dir != nullptr) set_folder(options.dir);
    if (options.enable != nullptr) add_switches(options.enable);
    if (options.context != nullptr) add_contexts(options.context, settings::kAnyChannel);
    if (options.profile != nullptr) change_profile(options.profile);
    if (options.size > ring::kMaxSize) refuse("size", "is more than 1 TiB");
    if (options.keep > LOOKBACK_KEEP_ALWAYS) refuse("keep", "is out of range");
    to_.channels[0].size = options.size;
    to_.keep = static_cast<ring::Keep>(options.keep);
    to_.panic = std::min(options.panic, kMostPanicRecords);
    to_.prefault = options.prefault != 0;
    for (std::size_t at = 0; options.channels != nullptr && at < options.channel_count; ++at) {
      add_channel(read_sized(options.channels, at));
    }
    return sound_;
  }

  void read_environment() noexcept {
    if (const auto off = choice("LOOKBACK", {kOn, kOff}, "is neither on nor off"))
      to_.off = *off == 1;
    if (to_.off) return;
    if (read("LOOKBACK_DIR")) set_folder(value_);
    if (read("LOOKBACK_ENABLE")) add_switches(value_);
    if (read("LOOKBACK_CONTEXT")) add_contexts(value_, settings::kAnyChannel);
    if (read("LOOKBACK_PROFILE")) change_profile(value_);
    if (read("LOOKBACK_CHANNELS")) {
      if (const auto problem = to_.channels.parse(value_, rules_))
        refuse(problem->item, problem->cause);
    }
    if (read("LOOKBACK_SIZE")) {
      const auto size = filter::parse_size(value_);
      if (size && *size <= ring::kMaxSize) {
        to_.channels[0].size = std::max(*size, ring::kMinSize);
      } else {
        refuse(value_, "is not a size such as 64k or 8M, up to 1T");
      }
    }
    if (read("LOOKBACK_PANIC")) {
      if (const auto count = filter::parse_size(value_)) {
        to_.panic = static_cast<std::uint32_t>(std::min<std::uint64_t>(*count, kMostPanicRecords));
      } else if (choose(value_, {kOff})) {
        to_.panic = 0;
      } else {
        refuse(value_, "is not a number of events");
      }
    }
    read_choices();
    const std::string_view control = variable(ring::kControlVariable);
    to_.control.add(control.empty() ? ring::text_in(control_at_load) : control);
  }

  void finish() noexcept {
    to_.profile.on &= to_.available_parts;
    if (has_profile_library()) to_.channels.add_evidence_channel();
    if (!rules_.fits()) refuse("...", "makes more than 12 KiB of rules; the last are left out");
    to_.rules_size = std::min(rules_.size(), sizeof to_.rules);
  }

 private:
  void read_choices() noexcept {
    if (const auto keep = choice("LOOKBACK_KEEP", {"failure", "crash", "always"},
                                 "is not crash, failure or always")) {
      to_.keep = static_cast<ring::Keep>(*keep);
    }
    if (const auto clock = choice("LOOKBACK_CLOCK", {"auto", "counter", "monotonic"},
                                  "is not auto, counter or monotonic")) {
      to_.clock = static_cast<ClockChoice>(*clock);
    }
    if (const auto on = choice("LOOKBACK_PREFAULT", {kOff, kOn}, "is neither on nor off")) {
      to_.prefault = *on == 1;
    }
  }

  bool read(const char* name) noexcept {
    where_ = name;
    value_ = variable(name);
    return !filter::trim(value_).empty();
  }

  std::optional<std::uint32_t> choice(const char* name,
                                      std::initializer_list<std::string_view> words,
                                      std::string_view otherwise) noexcept {
    if (!read(name)) return std::nullopt;
    const auto chosen = choose(value_, words);
    if (!chosen) refuse(value_, otherwise);
    return chosen;
  }

  void refuse(std::string_view item, std::string_view cause) noexcept {
    warn(where_, item, cause);
    sound_ = false;
  }

  void set_folder(std::string_view folder) noexcept {
    to_.in_memory = choose(folder, {ring::kNoFolder}).has_value();
    to_.folder.cut_to(0);
    if (to_.in_memory || folder.empty()) return;
    // The program may change its folder before it exits or forks.
    if (const Scratch<char> here(sizeof(Path));
        folder.front() != '/' && here && syscall(SYS_getcwd, here.get(), sizeof(Path)) > 0) {
      to_.folder.add(here.get()).add('/');
    }
    // With "/" or "/." at its end, a symbolic link would be followed.
    while (folder.size() > 1 && (folder.ends_with('/') || filter::ends_with(folder, "/."))) {
      folder.remove_suffix(1);
    }
    to_.folder.add(folder);
  }

  void add_switches(std::string_view globs) noexcept {
    if (const auto problem = filter::check_list(globs); problem && !globs.empty()) {
      refuse(problem->item, problem->cause);
    }
    settings::pack_rule(rules_, {settings::Action::toggle, globs});
  }

  void change_profile(std::string_view list) noexcept {
    if (const auto problem = to_.profile.parse(list)) refuse(problem->item, problem->cause);
  }

  void add_contexts(std::string_view list, std::uint8_t channel) noexcept {
    if (const auto unknown = settings::pack_context_list(rules_, list, channel)) {
      refuse(*unknown, "is not cpu, thread, errno, caller, stack or cpu_time");
    }
  }

  void add_channel(const lookback_channel& channel) noexcept {
    const std::string_view name = channel.name != nullptr ? channel.name : "";
    const auto index = to_.channels.find_or_add(name);
    if (!index || channel.mode > LOOKBACK_MODE_BLOCK || channel.lanes > LOOKBACK_LANES_GLOBAL ||
        channel.watershed > 100 || channel.size > ring::kMaxSize ||
        channel.timeout_ns > INT64_MAX) {
      refuse(name, "is not a channel with a short plain name and settings in range");
      return;
    }
    ring::ChannelShape& shape = to_.channels[*index];
    if (channel.size != 0) shape.size = channel.size;
    shape.sub_buffer_size = channel.sub_buffer_size;
    shape.max_field = channel.max_field;
    shape.watershed = channel.watershed;
    shape.timeout = ring::Nanos(channel.timeout_ns);
    shape.mode = static_cast<ring::Mode>(channel.mode);
    shape.lane_policy = static_cast<ring::LanePolicy>(channel.lanes);
    if (channel.context != nullptr) add_contexts(channel.context, *index);
    if (channel.events == nullptr) return;
    if (const auto problem = filter::check_list(channel.events))
      refuse(problem->item, problem->cause);
    settings::pack_rule(rules_, {settings::Action::route, channel.events, *index});
  }

  Configuration& to_;
  ring::Packer rules_;
  std::string_view where_;
  std::string_view value_;
  bool sound_ = true;
};

}  // namespace

bool configure(Configuration& configuration, const lookback_options* options) noexcept {
  if (options != nullptr && options->struct_size < sizeof options->struct_size) return false;
  Configurer configurer(configuration);
  if (!configurer.read_options(read_sized(options))) return false;
  configurer.read_environment();
  configurer.finish();
  return true;
}

void remember_control_variable() noexcept {
  const std::string_view control = variable(ring::kControlVariable);
  if (!control.empty() && control.size() < sizeof control_at_load) {
    ring::set_text(control_at_load, control);
  }
}

}  // namespace lookback::runtime
