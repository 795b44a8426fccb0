#include "ctf/contents.hpp"

#include <fmt/format.h>

#include "ctf/files.hpp"
#include "ctf/folder.hpp"

namespace lookback::ctf {
namespace {

std::optional<Manifest> read_manifest(const std::filesystem::path& folder, Contents& contents) {
  InputFile file(folder / kManifestFile);
  const std::optional<std::string> text = file.read_all();
  std::optional<Manifest> manifest = text ? parse_manifest(*text, folder) : std::nullopt;
  if (!manifest) {
    contents.damage.push_back(fmt::format("{} is {}, so the trace may be incomplete",
                                          file.path().string(), text ? "damaged" : "missing"));
  }
  return manifest;
}

void read_classes(const std::filesystem::path& folder, bool finished, Contents& contents) {
  InputFile file(folder / kClassesFile);
  const std::optional<std::string> text = file.read_all();
  if (!text) return;  // the manifest, or each packet, tells of that
  contents.classes = parse_classes(*text, folder);
  const bool last_is_cut = finished && !text->empty() && !text->ends_with('\n');
  if (const std::size_t lines = contents.classes.damaged_lines + (last_is_cut ? 1 : 0)) {
    contents.damage.push_back(
        fmt::format("{} has {} damaged line{}", file.path().string(), lines, lines > 1 ? "s" : ""));
  }
}

// If the file is missing, the manifest or each record with a stack tells of that.
void add_stacks(const std::filesystem::path& folder, bool finished, model::StackPool* pool,
                Contents& contents) {
  InputFile file(folder / kStacksFile);
  const StackTable& stacks = contents.classes.stacks = read_stacks(file, pool);
  if (stacks.damaged || (finished && stacks.ends_short)) {
    contents.damage.push_back(file.path().string() + " is damaged; later stacks are left out");
  }
}

// Gives the size of the file, if it is there.
std::optional<std::uint64_t> check_size(const std::filesystem::path& path, std::uint64_t listed,
                                        Contents& contents) {
  const std::optional<std::uint64_t> size = InputFile(path).size();
  if (!size) {
    contents.damage.push_back(path.string() + " is missing");
  } else if (*size != listed) {
    contents.damage.push_back(
        fmt::format("{} {}: it has {} bytes and should have {}", path.string(),
                    *size < listed ? "is cut short" : "has grown", *size, listed));
  }
  return size;
}

void check_listed_files(const std::filesystem::path& folder, const Manifest& manifest,
                        Contents& contents) {
  for (const auto& [name, listed] : manifest.sizes) {
    const bool is_stream = is_stream_file_name(name);
    if (!is_stream && name != kMetadataFile && name != kClassesFile && name != kStacksFile)
      continue;
    const std::filesystem::path path = folder / name;
    const std::optional<std::uint64_t> size = check_size(path, listed, contents);
    if (size && is_stream) contents.streams.push_back({path, *size, *size != listed});
    if (size == listed && name == kMetadataFile &&
        InputFile(path).checksum_all() != manifest.metadata_checksum) {
      contents.damage.push_back(path.string() + " is damaged; only other CTF readers need it");
    }
  }
}

}  // namespace

std::vector<StreamFile> stream_files_in(const std::filesystem::path& folder) {
  std::vector<StreamFile> streams;
  for (const std::string& name : names_in(folder)) {
    if (!is_stream_file_name(name)) continue;
    if (const auto size = InputFile(folder / name).size()) {
      streams.push_back({folder / name, *size, true});
    }
  }
  return streams;
}

// The order suits a writer that is still at work: it declares a class before it writes a packet
// with it, so the sizes of the streams are taken before the classes are read.
Contents read_contents(const std::filesystem::path& folder, model::StackPool* stacks) {
  Contents contents;
  const bool finished = !InputFile(folder / kUnfinishedFile).size();
  const std::optional<Manifest> manifest =
      finished ? read_manifest(folder, contents) : std::nullopt;
  if (manifest) {
    check_listed_files(folder, *manifest, contents);
    contents.fates = manifest->fates;
  } else {
    contents.streams = stream_files_in(folder);
  }
  read_classes(folder, finished, contents);
  add_stacks(folder, finished, stacks, contents);

  std::optional<std::uint64_t>& trace_id = contents.classes.trace_id;
  if (manifest && !trace_id) trace_id = manifest->trace_id;
  if (manifest && trace_id != manifest->trace_id) {
    contents.damage.push_back(fmt::format("{} and {} are from different traces",
                                          (folder / kClassesFile).string(),
                                          (folder / kManifestFile).string()));
  }
  return contents;
}

}  // namespace lookback::ctf
