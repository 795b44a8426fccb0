#include "archive/rewriting.hpp"

#include <fcntl.h>

#include "archive/thinning.hpp"
#include "base/error.hpp"
#include "packed/reader.hpp"
#include "packed/writer.hpp"

namespace lookback::archive {

std::shared_ptr<packed::File> open_file(const std::filesystem::path& path) {
  base::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) base::fail("can't open " + path.string());
  return std::make_shared<packed::File>(std::move(file), path.string());
}

std::vector<std::string> carry_out(const Rewrite& rewrite) {
  packed::Files files;
  for (const std::optional<packed::ArchiveFile>& source : {rewrite.copied, rewrite.thinned}) {
    if (source) files.push_back(open_file(source->path()));
  }
  const packed::Directory& last = files.back()->directory;
  const std::filesystem::path path = rewrite.to.folder / kRewriteName;
  packed::Writer writer(
      path, {.force = true, .host = last.host(), .block_records = rewrite.block_records});
  model::StackPool stacks;
  const auto read = [&stacks](const std::shared_ptr<packed::File>& file, bool needs_stacks) {
    return packed::read_files({file}, needs_stacks ? &stacks : nullptr, packed::Threads::one);
  };
  std::vector<std::string> damage;
  if (rewrite.copied) {
    const auto records = read(files.front(), true);
    while (const Record* record = records->next()) writer.write(*record);
    damage = records->damage();
  }
  if (rewrite.thinned) {
    packed::Files earlier;
    for (const packed::ArchiveFile& each : rewrite.earlier)
      earlier.push_back(open_file(each.path()));
    const auto read_last = [&](bool needs_stacks) { return read(files.back(), needs_stacks); };
    stream::append(damage, thin(*packed::read_files(earlier, nullptr, packed::Threads::one),
                                read_last, writer, rewrite.whole_records));
  }
  for (const auto& [pid, fate] : packed::read_files(files, nullptr)->fates())
    writer.note_fate(pid, fate);
  writer.sync(last.bookmark().value_or(packed::Bookmark{}).text);
  writer.finish();
  if (!damage.empty()) {
    ::unlink(path.c_str());
  } else if (::rename(path.c_str(), rewrite.to.path().c_str()) != 0) {
    base::fail("cannot write " + rewrite.to.path().string());
  }
  return damage;
}

}  // namespace lookback::archive
