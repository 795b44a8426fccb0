#include "ctf/trace_files.hpp"

#include <random>

#include "base/error.hpp"
#include "ctf/folder.hpp"
#include "ctf/sidecar.hpp"
#include "ctf/tsdl.hpp"
#include "model/payload.hpp"

namespace lookback::ctf {
namespace {

std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

AppendFile mark_unfinished(const std::filesystem::path& folder) {
  std::error_code ignored;  // a folder that --force left for the sake of a foreign file is fine
  if (is_single_trace(folder) || !std::filesystem::is_directory(folder / kSidecarFolder, ignored)) {
    make_private_folder(folder / kSidecarFolder);
  }
  return AppendFile(folder / kUnfinishedFile);
}

}  // namespace

TraceFiles::TraceFiles(std::filesystem::path folder, std::string_view host)
    : folder_(std::move(folder)),
      lock_(lock_for_writing(folder_)),
      trace_id_(random_id()),
      manifest_(mark_unfinished(folder_)),
      classes_file_(folder_ / kClassesFile),
      metadata_(folder_ / kMetadataFile),
      stacks_(folder_ / kStacksFile) {
  classes_file_.append(base::bytes_of(classes_header_line(trace_id_, host)));
  metadata_.append(base::bytes_of(tsdl_preamble()));
}

std::uint64_t TraceFiles::bytes_written() const {
  std::uint64_t total =
      manifest_.size() + classes_file_.size() + metadata_.size() + stacks_.size().value_or(0);
  for (const auto& files : stream_files_) {
    for (const AppendFile& file : files) total += file.size();
  }
  return total;
}

const EventClass& TraceFiles::declare(const EventType& type, StreamClass stream, bool truncated) {
  if (!model::is_sound(type)) throw Error("the event type " + type.name + " is malformed");
  const EventClass& added =
      classes_.emplace_back(static_cast<std::uint32_t>(classes_.size()), type, stream, truncated);
  classes_file_.append(base::bytes_of(class_line(added)));
  metadata_.append(base::bytes_of(tsdl_for(added)));
  if (type.index >= by_type_.size()) by_type_.resize(std::size_t{type.index} + 1);
  by_type_[type.index][variant(stream, truncated)] = &added;
  return added;
}

AppendFile& TraceFiles::add_stream_file(StreamClass stream) {
  auto& files = stream_files_[static_cast<std::size_t>(stream)];
  return files.emplace_back(folder_ / stream_file_name(stream, files.size()));
}

void TraceFiles::finish(stream::Fates fates) {
  Manifest manifest{
      .trace_id = trace_id_,
      .metadata_checksum = InputFile(metadata_.path()).checksum_all().value_or(0),
      .sizes = {{kMetadataFile, metadata_.size()}, {kClassesFile, classes_file_.size()}},
      .fates = std::move(fates)};
  if (const auto size = stacks_.size()) manifest.sizes[kStacksFile] = *size;
  for (auto& files : stream_files_) {
    for (AppendFile& file : files) {
      manifest.sizes[file.path().filename().string()] = file.size();
      file.rest();
    }
  }
  manifest_.append(base::bytes_of(manifest_line(manifest)));

  // One step from unfinished to finished: a trace with neither file is known to be damaged.
  std::error_code error;
  std::filesystem::rename(manifest_.path(), folder_ / kManifestFile, error);
  if (error) base::fail("cannot finish the trace " + folder_.string(), error.value());
  lock_ = base::Descriptor();
}

}  // namespace lookback::ctf
