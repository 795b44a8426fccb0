#include "sources/selected_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include <lookback/record.hpp>

#include "filter/compile.hpp"
#include "filter/mistake.hpp"
#include "filter/site_globs.hpp"

namespace lookback::sources {

std::vector<std::string> selected_names(std::string_view option, std::string_view globs,
                                        const std::vector<std::string>& all,
                                        std::string_view what) {
  filter::check_globs(globs);
  for (std::string_view rest = globs; !rest.empty();) {
    const filter::GlobItem item = filter::take_item(rest);
    if (item.text.empty() || !item.on || std::ranges::any_of(all, [&](const std::string& name) {
          return item.matches({name, ""});
        })) {
      continue;
    }
    const auto nearest = filter::nearest(item.pattern, std::set(all.begin(), all.end()));
    throw UsageError(fmt::format("{}: '{}' matches no {}{}", option, item.pattern, what,
                                 nearest ? fmt::format("; the nearest is '{}'", *nearest) : ""));
  }
  std::vector<std::string> selected;
  std::ranges::copy_if(all, std::back_inserter(selected), [globs](const std::string& name) {
    return filter::selects(globs, {name, ""});
  });
  if (selected.empty())
    throw UsageError(fmt::format("{}: '{}' leaves out every {}", option, globs, what));
  return selected;
}

}  // namespace lookback::sources
