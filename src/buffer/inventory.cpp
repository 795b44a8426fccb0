#include "buffer/inventory.hpp"

#include <array>

#include "buffer/control_file.hpp"
#include "buffer/lane_merge.hpp"
#include "settings/switches.hpp"

namespace lookback::buffer {
namespace {

template <std::size_t kCount>
std::string word_for(const std::array<const char*, kCount>& words, auto value) {
  return static_cast<std::size_t>(value) < kCount ? words[static_cast<std::size_t>(value)]
                                                  : "unknown";
}

std::vector<std::string> context_names(settings::ContextSet set) {
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < settings::kContextKeys.size(); ++bit) {
    if ((set >> bit & 1) != 0) names.emplace_back(settings::kContextKeys[bit]);
  }
  if (set >> settings::kFirstAppContext != 0) names.emplace_back("application");
  return names;
}

}  // namespace

std::vector<SiteInfo> sites_of(const Buffer& buffer) {
  const ring::Catalog catalog = buffer.catalog();
  std::vector<SiteInfo> sites;
  std::map<const EventType*, std::size_t> known;
  for (std::uint32_t number = 0; number < catalog.type_count(); ++number) {
    const auto id = static_cast<ring::TypeId>(number);
    const auto entry = copy_type_entry(catalog, id);
    StoredType stored = entry ? parse_stored_type(*entry) : StoredType{};
    if (stored.blocks != nullptr) stored.type = stored.blocks;
    if (stored.type == nullptr || stored.is_evidence ||
        (stored.type->kind == Kind::end && stored.type->pairing == Pairing::thread))
      continue;
    const settings::Decision decision = settings::decide(catalog, *ring::parse_type(*entry));
    const ring::Entry* const shared = catalog.entry_of(id);
    const bool was_reached = shared != nullptr && shared->reached.load() != 0;
    // Threads that race may describe a site twice.
    if (const auto [place, is_new] = known.try_emplace(stored.type, sites.size()); !is_new) {
      sites[place->second].was_reached |= was_reached;
      continue;
    }
    sites.push_back(
        {stored.type, stored.is_context, decision.on, was_reached, !decision.program.empty(),
         buffer.channel_name(decision.channel < buffer.channel_count() ? decision.channel : 0),
         context_names(decision.contexts), unwritten_fields(*entry)});
  }
  return sites;
}

std::vector<ChannelInfo> channels_of(const Buffer& buffer) {
  std::vector<ChannelInfo> channels;
  for (std::uint32_t index = 0; index < buffer.channel_count(); ++index) {
    ring::Ring* const ring = buffer.ring(index);
    if (ring == nullptr) continue;
    const ring::Channel& channel = ring->channel();
    std::uint64_t used = 0;
    for (std::uint32_t sub = 0; sub < ring->count(); ++sub) {
      if (const auto seen = look_at(ring->at(sub))) used += seen->fill.bytes();
    }
    const auto parent = ControlFile::parent_of(buffer);
    const ring::Mode mode = parent                        ? parent->mode
                            : ring->consumer() != nullptr ? ring->mode()
                                                          : channel.mode;
    channels.push_back({buffer.channel_name(index),
                        word_for(std::array{"overwrite", "discard", "block"}, mode),
                        word_for(std::array{"own", "cpu", "global"}, channel.lane_policy),
                        std::uint64_t{channel.wanted.load()} * ring->sub_buffer_size(), used,
                        ring->sub_buffer_size(), channel.max_field.load()});
  }
  return channels;
}

std::vector<ChannelInfo> count_channels(const std::shared_ptr<Buffer>& buffer) {
  std::vector<ChannelInfo> channels = channels_of(*buffer);
  LaneMerge merge({buffer});
  merge.look();
  while (const Record* record = merge.next()) {
    const std::string& name = record->origin->channel;
    const auto channel = std::ranges::find(channels, name.empty() ? buffer->channel_name(0) : name,
                                           &ChannelInfo::name);
    if (channel == channels.end()) continue;
    if (record->type->kind == Kind::lost) {
      channel->losses[std::string(loss_of(*record).cause)] += loss_of(*record).count;
    } else if (!is_derived(*record)) {
      ++channel->records;
    }
  }
  return channels;
}

}  // namespace lookback::buffer
