#include <fmt/format.h>
#include <fmt/ranges.h>

#include "capture/finder.hpp"
#include "capture/inventory.hpp"
#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "symbols/names.hpp"

namespace lookback::cli {
namespace {

using capture::ChannelInfo;
using capture::SiteInfo;

std::string kind_of(const EventType& type) {
  return std::string(type.pairing == Pairing::thread ? "span" : name_of(type.kind));
}

std::vector<std::string> keys_of(const EventType& type) {
  std::vector<std::string> keys;
  for (const Field& field : type.fields) keys.push_back(field.key);
  return keys;
}

std::string json_list(std::vector<std::string> items) {
  for (std::string& item : items) item = json_string(item);
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string channel_json(const ChannelInfo& channel) {
  std::vector<std::string> losses;
  for (const auto& [cause, count] : channel.losses)
    losses.push_back(fmt::format("{}:{}", json_string(cause), count));
  return fmt::format(
      R"({{"type":"channel","name":{},"mode":"{}","lanes":"{}","size":{},"used":{},"sub_buffer_size":{},)"
      R"("max_field":{},"records":{},"lost":{{{}}}}})"
      "\n",
      json_string(channel.name), channel.mode, channel.lanes, channel.size, channel.used,
      channel.sub_buffer_size, channel.max_field, channel.records, fmt::join(losses, ","));
}

std::string site_json(const SiteInfo& site) {
  const EventType& type = *site.type;
  return fmt::format(
      R"({{"type":"site","name":{},"kind":"{}","level":"{}","file":{},"line":{},"enabled":{},"filtered":{},)"
      R"("reached":{},"channel":{},"fields":{},"contexts":{},"format":{}}})"
      "\n",
      json_string(type.name), kind_of(type), name_of(type.level), json_string(type.file), type.line,
      site.is_on, site.has_filter, site.was_reached, json_string(site.channel),
      json_list(keys_of(type)), json_list(site.contexts), json_string(type.format));
}

std::string channel_table(const std::vector<ChannelInfo>& channels) {
  std::vector<std::vector<std::string>> rows{
      {"CHANNEL", "MODE", "LANES", "SIZE", "FILL", "MAX FIELD", "RECORDS", "LOSSES"}};
  for (const ChannelInfo& channel : channels) {
    rows.push_back(
        {channel.name, channel.mode, channel.lanes,
         channel.size != 0 ? capture::size_text(channel.size) : "0 (stopped)",
         fmt::format("{}%",
                     std::min<std::uint64_t>(
                         channel.used * 100 / std::max<std::uint64_t>(channel.size, 1), 100)),
         capture::size_text(channel.max_field), capture::count_text(channel.records),
         losses_text(channel.losses)});
  }
  return table(rows);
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
  return table(rows);
}

class List final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, "A running or dead process, or its buffer file");
    parser.option("--channel", "NAME", channel_, "Only this channel");
    parser.flag("--json", json_, "One JSON object a line");
  }

  int run() override {
    capture::Buffers buffers =
        capture::find_process(process_, capture::Access::read, capture::Wanted::any);
    const auto latest = buffers.back();
    std::erase_if(buffers,
                  [&](const auto& buffer) { return buffer != latest && !buffer->is_alive(); });
    std::vector<ChannelInfo> channels;
    std::vector<SiteInfo> sites;
    for (const auto& buffer : buffers) {
      if (channel_) (void)buffer->channels_named(*channel_);
      std::ranges::copy_if(
          capture::count_channels(buffer), std::back_inserter(channels),
          [&](const ChannelInfo& channel) { return !channel_ || channel.name == *channel_; });
      std::ranges::copy_if(capture::sites_of(*buffer), std::back_inserter(sites),
                           [&](const SiteInfo& site) {
                             return !site.is_context && (!channel_ || site.channel == *channel_);
                           });
    }
    std::ranges::sort(sites, {}, [](const SiteInfo& site) {
      return std::tie(site.type->name, site.type->file, site.type->line);
    });
    std::string text;
    if (json_) {
      for (const ChannelInfo& channel : channels) text += channel_json(channel);
      for (const SiteInfo& site : sites) text += site_json(site);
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
  std::string process_;
  Option channel_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<List>(); }

}  // namespace lookback::cli
