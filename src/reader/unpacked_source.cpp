#include "reader/unpacked_source.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.hpp"
#include "ctf/folder.hpp"
#include "foreign/traces.hpp"
#include "packed/archive_folder.hpp"

namespace lookback::reader {
namespace {

namespace fs = std::filesystem;

// The unpacked files, and how to speak of them.
struct Alias {
  std::unique_ptr<Unpacked> files;
  std::string name;
  fs::path source = files->root;

  [[nodiscard]] std::string in(std::string text) const {
    for (const std::string& path : {source.string(), files->root.string()}) {
      for (std::size_t at = text.find(path); at != std::string::npos;
           at = text.find(path, at + name.size())) {
        text.replace(at, path.size(), name);
      }
    }
    return text;
  }

  [[nodiscard]] std::vector<std::string> in(std::vector<std::string> texts) const {
    for (std::string& text : texts) text = in(std::move(text));
    return texts;
  }

  template <typename Action>
  [[nodiscard]] auto in_errors_of(const Action& action) const {
    try {
      return action();
    } catch (const UsageError& error) {
      throw UsageError(in(error.what()));
    } catch (const Error& error) {
      throw Error(in(error.what()));
    }
  }
};

class AliasedSource final : public stream::Stage {
 public:
  AliasedSource(std::unique_ptr<Source> source, std::shared_ptr<const Alias> alias)
      : Stage(std::move(source)), alias_(std::move(alias)) {}

  stream::Batch next_batch() override {
    return alias_->in_errors_of([this] { return input().next_batch(); });
  }
  std::optional<Extent> extent() override {
    return alias_->in_errors_of([this] { return input().extent(); });
  }
  [[nodiscard]] std::vector<std::string> damage() const override {
    return alias_->in(input().damage());
  }
  [[nodiscard]] std::vector<std::string> warnings() const override {
    return alias_->in(input().warnings());
  }

 private:
  std::shared_ptr<const Alias> alias_;
};

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kMostNames = 5;
  if (names.size() > kMostNames) {
    const std::size_t more = names.size() - kMostNames;
    names.resize(kMostNames);
    names.push_back(fmt::format("and {} more", more));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

// Goes down through the folders that only wrap it.
fs::path find_source(fs::path path, const std::string& name, std::vector<std::string>& notes) {
  for (std::error_code error;
       fs::is_directory(path, error) && !ctf::is_trace(path) && !packed::is_archive(path);) {
    std::vector<std::string> entries = ctf::names_in(path);
    if (entries.size() == 1) {
      path /= entries.front();
      continue;
    }
    const auto is_trace = [&path](const std::string& entry) { return ctf::is_trace(path / entry); };
    if (std::ranges::count_if(entries, is_trace) == 1) {
      const auto trace = std::ranges::find_if(entries, is_trace);
      const std::string chosen = std::move(*trace);
      entries.erase(trace);
      notes.push_back(
          fmt::format("of {}, the trace {} is read, and not {}", name, chosen, some_of(entries)));
      return path / chosen;
    }
    if (!foreign::find_traces(path).folders.empty()) break;
    if (entries.empty()) {
      throw Error(fmt::format("{} holds no files{}", name, notes.empty() ? "" : ": " + notes[0]));
    }
    throw Error(fmt::format("{} holds {}, which is not one source: unpack it and name what to read",
                            name, some_of(entries)));
  }
  return path;
}

}  // namespace

OpenedSource open_unpacked(std::unique_ptr<Unpacked> files, const std::string& name,
                           const std::function<OpenedSource(const fs::path&)>& open) {
  std::vector<std::string> notes;
  if (files->links_left_out != 0) {
    notes.push_back(fmt::format("left out of {}: {}. 'tar -h' packs the files that links lead to",
                                name, base::count_text(files->links_left_out, "symbolic link")));
  }
  const auto alias = std::make_shared<Alias>(Alias{std::move(files), name});
  OpenedSource opened = alias->in_errors_of([&] {
    alias->source = find_source(alias->files->root, name, notes);
    return open(alias->source);
  });
  opened.notes = alias->in(std::move(opened.notes));
  stream::append(opened.notes, std::move(notes));
  opened.records = std::make_unique<AliasedSource>(std::move(opened.records), alias);
  opened.again = [alias, again = std::move(opened.again)](bool needs_stacks) {
    return std::make_unique<AliasedSource>(alias->in_errors_of([&] { return again(needs_stacks); }),
                                           alias);
  };
  return opened;
}

}  // namespace lookback::reader
