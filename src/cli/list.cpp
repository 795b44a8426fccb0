#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "buffer/inventory.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "filter/compile.hpp"
#include "output/table.hpp"
#include "recorder/child.hpp"
#include "sources/probes/inventory.hpp"
#include "symbols/names.hpp"

namespace lookback::cli {
namespace {

using buffer::ChannelInfo;
using buffer::SiteInfo;

std::string kind_of(const EventType& type) {
  return std::string(type.pairing == Pairing::thread ? "span" : name_of(type.kind));
}

std::vector<std::string> keys_of(const EventType& type) {
  std::vector<std::string> keys;
  for (const Field& field : type.fields) keys.push_back(field.key);
  return keys;
}

std::string channel_json(const ChannelInfo& channel) {
  return base::json_object([&channel](base::JsonWriter& json) {
    json.add("type", "channel")
        .add("name", channel.name)
        .add("mode", channel.mode)
        .add("lanes", channel.lanes)
        .add("size", channel.size)
        .add("used", channel.used)
        .add("sub_buffer_size", channel.sub_buffer_size)
        .add("max_field", channel.max_field)
        .add("records", channel.records);
    json.key("lost").open();
    for (const auto& [cause, count] : channel.losses) json.add(cause, count);
    json.close();
  });
}

std::string site_json(const SiteInfo& site) {
  return base::json_object([&site, &type = *site.type](base::JsonWriter& json) {
    json.add("type", "site")
        .add("name", type.name)
        .add("kind", kind_of(type))
        .add("level", name_of(type.level))
        .add("file", type.file)
        .add("line", type.line)
        .add("enabled", site.is_on)
        .add("filtered", site.has_filter)
        .add("reached", site.was_reached)
        .add("channel", site.channel)
        .add("fields", keys_of(type))
        .add("contexts", site.contexts)
        .add("format", type.format);
  });
}

std::string channel_table(const std::vector<ChannelInfo>& channels) {
  std::vector<std::vector<std::string>> rows{
      {"CHANNEL", "MODE", "LANES", "SIZE", "FILL", "MAX FIELD", "RECORDS", "LOSSES"}};
  for (const ChannelInfo& channel : channels) {
    rows.push_back(
        {channel.name, channel.mode, channel.lanes,
         channel.size != 0 ? base::size_text(channel.size) : "0 (stopped)",
         fmt::format("{}%",
                     std::min<std::uint64_t>(
                         channel.used * 100 / std::max<std::uint64_t>(channel.size, 1), 100)),
         base::size_text(channel.max_field), base::count_text(channel.records),
         base::losses_text(channel.losses)});
  }
  return output::table(rows);
}

std::string site_table(const std::vector<SiteInfo>& sites) {
  std::vector<std::vector<std::string>> rows{
      {"SITE", "KIND", "LEVEL", "STATE", "REACHED", "CHANNEL", "PLACE", "FIELDS"}};
  for (const SiteInfo& site : sites) {
    const EventType& type = *site.type;
    std::string fields = type.format.empty() ? fmt::format("{}", fmt::join(keys_of(type), ", "))
                                             : '"' + type.format + '"';
    if (!site.contexts.empty()) fields += fmt::format(" + {}", fmt::join(site.contexts, ", "));
    rows.push_back(
        {type.name, kind_of(type), std::string(name_of(type.level)),
         !site.is_on       ? "off"
         : site.has_filter ? "on, filtered"
                           : "on",
         site.was_reached ? "yes" : "no", site.channel,
         type.file.empty() ? "" : fmt::format("{}:{}", symbols::base_name(type.file), type.line),
         fields});
  }
  return output::table(rows);
}

std::string probes_text(const std::vector<sources::Probeable>& probes, bool as_json) {
  std::string lines;
  std::vector<std::vector<std::string>> rows{{"OPTION", "FILE", "NAME"}};
  for (const sources::Probeable& probe : probes) {
    const bool is_usdt = probe.is == sources::Probeable::Is::usdt;
    if (as_json) {
      lines += base::json_object([&](base::JsonWriter& json) {
                 json.add("type", is_usdt ? "usdt" : "function").add("name", probe.name);
                 json.add("file", probe.file).add("arguments", probe.arguments);
               }) +
               '\n';
      continue;
    }
    rows.push_back({is_usdt ? "--usdt" : "--probe", std::string(symbols::base_name(probe.file)),
                    probe.arguments.empty()
                        ? probe.name
                        : fmt::format("{}({})", probe.name, fmt::join(probe.arguments, ", "))});
  }
  return as_json ? lines : output::table(rows);
}

class List final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, "A running or dead process, or its buffer file");
    parser.arguments("GLOBS", globs_, "With --probes: only these, but in the libraries too");
    parser.flag("--probes", probes_,
                "Show what --probe and --usdt can reach, in any process, program or library");
    parser.option("--channel", "NAME", channel_, "Only this channel");
    parser.flag("--json", json_, "One JSON object a line");
  }

  int run() override {
    if (probes_) return list_probes();
    if (!globs_.empty()) {
      throw UsageError(fmt::format(
          "'{}' is one argument too many: only 'list --probes' takes globs", globs_.front()));
    }
    buffer::Buffers buffers =
        buffer::find_process(process_, buffer::Access::read, buffer::Wanted::any);
    const auto latest = buffers.back();
    std::erase_if(buffers,
                  [&](const auto& buffer) { return buffer != latest && !buffer->is_alive(); });
    std::vector<ChannelInfo> channels;
    std::vector<SiteInfo> sites;
    for (const auto& buffer : buffers) {
      if (channel_) (void)buffer->channels_named(*channel_);
      std::ranges::copy_if(
          buffer::count_channels(buffer), std::back_inserter(channels),
          [&](const ChannelInfo& channel) { return !channel_ || channel.name == *channel_; });
      std::ranges::copy_if(buffer::sites_of(*buffer), std::back_inserter(sites),
                           [&](const SiteInfo& site) {
                             return !site.is_context && (!channel_ || site.channel == *channel_);
                           });
    }
    std::ranges::sort(sites, {}, [](const SiteInfo& site) {
      return std::tie(site.type->name, site.type->file, site.type->line);
    });
    std::string text;
    if (json_) {
      for (const ChannelInfo& channel : channels) text += channel_json(channel) + '\n';
      for (const SiteInfo& site : sites) text += site_json(site) + '\n';
    } else {
      text = channel_table(channels) + '\n' + site_table(sites);
    }
    write_out(text);
    std::vector<std::string> damage;
    for (const auto& buffer : buffers) {
      std::ranges::copy(buffer->damage().sentences(), std::back_inserter(damage));
    }
    return report_damage(damage);
  }

 private:
  [[nodiscard]] int list_probes() const {
    sources::Target target{0, process_, false};
    if (const auto pid = buffer::parse_pid(process_)) {
      target = {static_cast<int>(*pid), std::nullopt, false};
    } else if (std::error_code error; !std::filesystem::exists(process_, error)) {
      target.program = recorder::find_program(process_);
    }
    if (!globs_.empty()) filter::check_globs(joined(globs_));
    write_out(probes_text(sources::find_probeable(target, joined(globs_)), json_));
    return kDone;
  }

  std::string process_;
  std::vector<std::string> globs_;
  bool probes_ = false;
  Option channel_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<List>(); }

}  // namespace lookback::cli
