// Finds mistakes that are not errors of syntax: a filter that names a field which no event type
// has, which would silently match nothing. It also reports the mistakes in a list of globs.
#include <utility>

#include <fmt/core.h>
#include <lookback/record.hpp>

#include "filter/bytecode.hpp"
#include "filter/compile.hpp"
#include "filter/mistake.hpp"
#include "filter/site_globs.hpp"

namespace lookback::filter {
namespace {

void add_paths(const std::vector<Field>& fields, const std::string& prefix,
               std::set<std::string>& paths) {
  for (const Field& field : fields) {
    if (field.shape == Shape::structure) {
      add_paths(field.members, prefix + field.key + '.', paths);
    } else {
      paths.insert(prefix + field.key);
    }
  }
}

std::string describe_unknown(const Name& name, const KnownKeys& known) {
  const std::string path(name.path);
  std::set<std::string> candidates;
  if (name.scope != Scope::context) {
    candidates.insert(known.fields.begin(), known.fields.end());
  }
  if (name.scope != Scope::field) {
    candidates.insert(known.context.begin(), known.context.end());
  }
  if (candidates.contains(path)) {
    return {};
  }
  const std::string unknown = fmt::format("unknown {} '{}' in the filter",
                                          name.scope == Scope::context ? "context" : "field", path);
  if (known.fields.contains(path) || known.context.contains(path)) {
    return fmt::format("{}: did you mean '{}.{}'?", unknown,
                       name.scope == Scope::context ? "fields" : "context", path);
  }
  if (const auto member = candidates.lower_bound(path + '.');
      member != candidates.end() && path_within(*member, path)) {
    return fmt::format("{}: name one of its members, such as '{}'", unknown, *member);
  }
  if (name.scope == Scope::either) {
    candidates.insert({"name", "pid", "tid", "level", "duration"});
  }
  const std::optional<std::string> meant = nearest(path, candidates);
  if (!meant) {
    return unknown + ": the records have none";
  }
  // In `table == users` the shell has often eaten the quotes.
  const bool may_be_text = name.scope == Scope::either && name.wants_label;
  return fmt::format("{}: the nearest is '{}'{}", unknown, *meant,
                     may_be_text ? "; if it is text, put it in quotes" : "");
}

}  // namespace

void KnownKeys::add(const EventType& type) {
  add_paths(type.fields, "", fields);
  add_paths(type.context, "", context);
}

std::vector<std::string> unknown_names(std::span<const std::byte> program, const KnownKeys& known) {
  const std::optional<Program> verified = verify(program);
  if (!verified) {
    throw Error("the compiled filter is damaged or from another version: set the filter again");
  }
  std::vector<std::string> sentences;
  for (std::size_t index = 0; index < verified->name_count(); ++index) {
    const Name name = verified->name(index);
    if (name.scope == Scope::builtin) {
      continue;
    }
    if (std::string sentence = describe_unknown(name, known); !sentence.empty()) {
      sentences.push_back(std::move(sentence));
    }
  }
  return sentences;
}

void check_names(std::span<const std::byte> program, const KnownKeys& known) {
  if (const std::vector<std::string> unknown = unknown_names(program, known); !unknown.empty()) {
    throw UsageError(unknown.front());
  }
}

void check_globs(std::string_view globs) {
  if (const std::optional<ListProblem> problem = check_list(globs)) {
    throw UsageError(fmt::format("the glob '{}' {}", problem->item, problem->cause));
  }
}

}  // namespace lookback::filter
