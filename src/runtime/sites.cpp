#include "runtime/sites.hpp"

#include "ring/sanitizer.hpp"
#include "ring/type_entry.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/thread.hpp"

namespace lookback::runtime {
namespace {

constexpr std::uint32_t kAlwaysOff = settings::Switch::off().bits;
constexpr std::uint32_t kAlwaysLost = settings::Switch::unplanned().bits;

bool is_name_letter(char c) noexcept {
  return filter::is_letter(c) || filter::is_digit(c) || c == '_' ||
         static_cast<unsigned char>(c) > 127;
}

// The end of the next item of a list, where commas inside brackets don't count.
std::size_t end_of_item(std::string_view list) noexcept {
  int depth = 0;
  std::size_t at = 0;
  for (; at < list.size(); ++at) {
    const char c = list[at];
    if (c == '(' || c == '<' || c == '{' || c == '[') ++depth;
    if (c == ')' || c == '>' || c == '}' || c == ']') --depth;
    if (depth < 0 || (depth == 0 && c == ',')) break;
  }
  return at;
}

// GCC spells "kValues = {Colour::red, (Colour)1}", and Clang "kValues = <Colour::red, 1>".
template <class Visit>
void each_spelled_label(const lookback_v1_type& type, Visit&& visit) noexcept {
  constexpr std::string_view kStart = "kValues = ";
  std::string_view list = type.text;
  const std::size_t start = list.rfind(kStart);
  if (start == std::string_view::npos) return;
  list = filter::slice(list, start + kStart.size() + 1, list.size());
  for (std::int64_t value = 0; value < type.count; ++value) {
    const std::size_t end = end_of_item(list);
    std::size_t name = end;
    while (name != 0 && is_name_letter(list[name - 1])) --name;
    if (name != end && !filter::is_digit(list[name])) {
      visit(value, value, filter::slice(list, name, end));
    }
    list.remove_prefix(end);
    if (!filter::take(list, ',')) break;
  }
}

template <class Visit>
void each_range(const lookback_v1_type& type, Visit&& visit) noexcept {
  std::uint64_t next = 0;
  for (std::uint32_t at = 0; at + 1 < type.count; at += 2) {
    const lookback_label* const pair = type.labels + at;
    const bool follows = pair[1].name != nullptr;
    const std::int64_t first = follows ? static_cast<std::int64_t>(next) : pair[0].value;
    const std::int64_t last = follows ? first : pair[1].value;
    visit(first, last, pair[0].name);
    next = static_cast<std::uint64_t>(last) + 1;
  }
}

template <class Visit>
void each_label(const lookback_v1_type& type, Visit&& visit) noexcept {
  if ((type.flags & LOOKBACK_DETAIL_SPELLED) != 0) return each_spelled_label(type, visit);
  if ((type.flags & LOOKBACK_DETAIL_RANGES) != 0) return each_range(type, visit);
  for (std::uint32_t at = 0; type.labels != nullptr && at < type.count; ++at) {
    visit(type.labels[at].value, type.labels[at].value, type.labels[at].name);
  }
}

void pack_value_type(ring::Packer& out, std::string_view key,
                     const lookback_v1_type& type) noexcept {
  ring::FieldView field{type.code, type.element,
                        static_cast<std::uint8_t>(type.flags & ring::kStoredFlags), key};
  if ((type.flags & LOOKBACK_DETAIL_FIXED) != 0) field.length = type.count;
  if (type.code == LOOKBACK_TYPE_BYTES && type.text != nullptr) field.media_type = type.text;
  if (field.is_structure()) {
    field.children.count = type.count;
    pack_field(out, field);
    for (std::uint32_t at = 0; at < type.count; ++at)
      pack_value_type(out, type.keys[at], type.members[at]);
    return;
  }
  each_label(type, [&](std::int64_t, std::int64_t, std::string_view) { ++field.children.count; });
  pack_field(out, field);
  each_label(type, [&](std::int64_t first, std::int64_t last, std::string_view name) {
    pack_label(out, first, last, name);
  });
}

// A log's argument is named by its source text if that is a variable, and else by its position.
void pack_argument(ring::Packer& out, std::string_view source, unsigned position,
                   const lookback_v1_type& type) noexcept {
  std::string_view rest = source;
  filter::take_while(rest, [](char c) { return is_name_letter(c) || c == '.'; });
  const bool is_variable = !source.empty() && rest.empty() && !filter::is_digit(source.front()) &&
                           source.front() != '.' &&
                           !filter::is_one_of(source, "true false nullptr");
  Text<16> numbered;
  pack_value_type(out, is_variable ? source : numbered.add("arg").add_number(position).view(),
                  type);
}

std::uint32_t line_of(const Site& site) noexcept { return site.line % LOOKBACK_DETAIL_NAMED_APART; }

void pack_site(ring::Packer& out, const Site& site) noexcept {
  const char* const format = next_text(site.line == line_of(site) ? site.text : site.file);
  ring::TypeView type{site.kind,   static_cast<Level>(site.level),        line_of(site),
                      site.text,   site.file != nullptr ? site.file : "", format,
                      {site.count}};
  if (site.kind == LOOKBACK_DETAIL_PRINTF) {
    each_printf_field(format, [&](std::uint8_t) { ++type.fields.count; });
    pack_type(out, type);
    unsigned position = 0;
    each_printf_field(
        format, [&](std::uint8_t code) { pack_argument(out, "", position++, plain_type(code)); });
    return;
  }
  pack_type(out, type);
  const char* key = format;
  for (unsigned at = 0; at < site.count; ++at) {
    if (site.kind == LOOKBACK_DETAIL_PRINTF_DYNAMIC) {
      pack_argument(out, at == 0 ? "format" : "", at - 1, site.types[at]);
    } else if (site.kind == LOOKBACK_KIND_LOG) {
      pack_argument(out, key = next_text(key), at, site.types[at]);
    } else if ((site.types[at].flags & LOOKBACK_DETAIL_KEYED) != 0) {
      pack_value_type(out, site.types[at].text, site.types[at]);
    } else {
      pack_value_type(out, key = next_text(key), site.types[at]);
    }
  }
}

}  // namespace

ring::Entry* describe(Process& process, const Site& site) noexcept {
  const ring::Catalog catalog = process.catalog();
  ring::Entry* const entry =
      catalog.intern(ring::EntryKind::type, [&](ring::Packer& out) { pack_site(out, site); });
  if (entry != nullptr && catalog.switch_of(entry->type).load() == LOOKBACK_DETAIL_UNSET) {
    settings::refresh_switch(catalog, *entry);
  }
  return entry;
}

[[gnu::noinline, gnu::cold]] const std::uint32_t* bind_site(Process& process, Site& site) noexcept {
  const std::uint32_t* word = __atomic_load_n(&site.word, __ATOMIC_ACQUIRE);
  if (word == &kAlwaysOff || word == &kAlwaysLost) return word;
  if (ring::Entry* const entry = describe(process, site)) {
    entry->reached.store(1, std::memory_order_relaxed);
    word = process.switches + static_cast<std::uint32_t>(entry->type);
  } else {
    const ring::TypeView type{site.kind, static_cast<Level>(site.level), line_of(site), site.text,
                              site.file != nullptr ? site.file : ""};
    word = settings::decide(process.catalog(), type).on ? &kAlwaysLost : &kAlwaysOff;
  }
  // Pairs with: lookback_detail_switch() [site].
  __atomic_store_n(&site.word, word, __ATOMIC_RELEASE);
  return word;
}

}  // namespace lookback::runtime

int lookback_v1_resolve(lookback_v1_site* site) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  if (Process* const process = current_process())
    return look_up(*process, *site).state.is_on() ? 1 : 0;
  if (!this_thread().is_setting_up) __atomic_store_n(&site->word, &kAlwaysOff, __ATOMIC_RELEASE);
  return 0;
}
