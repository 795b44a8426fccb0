#include "buffer/site_filter.hpp"

#include "buffer/inventory.hpp"
#include "filter/bytecode.hpp"
#include "filter/compile.hpp"
#include "settings/channel_list.hpp"

namespace lookback::buffer {

std::vector<std::byte> recording_filter(const base::Option& text) {
  if (!text) return {};
  std::vector<std::byte> program = filter::compile(*text);
  if (filter::verify(program)->uses(filter::Builtin::duration)) {
    throw UsageError(
        "--filter: a span's duration isn't known when it begins, so it can't decide what is "
        "recorded. "
        "Use it with print, snapshot or watch; or write fields.duration for a field of that name");
  }
  return program;
}

bool check_against_sites(const Buffers& buffers, std::string_view globs,
                         const base::Option& channel, const std::vector<std::byte>& program,
                         FilteredBy by) {
  filter::KnownKeys known;
  for (const std::string_view key : settings::kContextKeys) known.context.emplace(key);
  bool picks_any = false;
  for (const auto& buffer : buffers) {
    for (const SiteInfo& site : sites_of(*buffer)) {
      if (site.is_context) {
        EventType as_context;
        as_context.context = site.type->fields;
        known.add(as_context);
      } else if (filter::selects(globs, site.name()) && (!channel || *channel == site.channel)) {
        picks_any = true;
        known.add(*site.type);
        if (by == FilteredBy::reader && site.type->kind == Kind::log)
          known.fields.insert("message");
        known.add({.name = {}, .fields = site.unwritten});
      }
    }
  }
  if (const auto verified = filter::verify(program); verified && picks_any) {
    // A scoped context is unknown until a record has had it.
    for (std::size_t index = 0; index < verified->name_count(); ++index) {
      if (verified->name(index).scope == filter::Scope::context)
        known.context.emplace(verified->name(index).path);
    }
    filter::check_names(program, known);
  }
  return picks_any;
}

}  // namespace lookback::buffer
