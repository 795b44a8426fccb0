#include "reader/open.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "buffer/core_file.hpp"
#include "buffer/finder.hpp"
#include "buffer/history.hpp"
#include "ctf/folder.hpp"
#include "ctf/reader.hpp"
#include "ctf/sidecar.hpp"
#include "foreign/chrome.hpp"
#include "foreign/other_formats.hpp"
#include "foreign/traces.hpp"
#include "packed/archive_folder.hpp"
#include "packed/reader.hpp"
#include "reader/unpacked_source.hpp"

namespace lookback::reader {
namespace {

namespace fs = std::filesystem;

OpenedSource open_foreign(const fs::path& folder) {
  const foreign::Traces traces = foreign::find_traces(folder);
  if (traces.folders.empty()) {
    throw Error(fmt::format(
        "{} is not a Lookback trace{}", folder.string(),
        traces.own.empty()
            ? ", nor another tool's: there is no file named 'metadata' in it or below it"
            : ", but holds some: name one, such as " + traces.own.front().string()));
  }
  foreign::OpenedTraces opened = foreign::open_traces(traces);
  return {stream::in_batches(std::move(opened.records)), std::move(opened.notes),
          std::move(opened.host)};
}

OpenedSource open_folder(const fs::path& folder, model::StackPool* stacks) {
  ctf::refuse_broken_links(folder);
  if (!ctf::is_trace(folder)) {
    if (!buffer::buffer_files(folder).empty()) {
      throw Error(
          fmt::format("{0} is a folder of buffers: name a pid or a file in it, which "
                      "'LOOKBACK_DIR={0} lookback ps' lists",
                      folder.string()));
    }
    return open_foreign(folder);
  }
  OpenedSource opened{ctf::open_trace(folder, stacks)};
  opened.host = ctf::host_of(folder);
  opened.index = stream::Index::times;
  if (ctf::state_of(folder) == ctf::TraceState::unfinished) {
    opened.notes.push_back(
        fmt::format("the recorder of {0} did not finish it, so it ends early. "
                    "'lookback snapshot {0} -o DIR' makes a finished copy",
                    folder.string()));
  }
  return opened;
}

OpenedSource open_folder_repeatably(const fs::path& folder, model::StackPool& stacks,
                                    bool needs_stacks) {
  const auto open = [folder, &stacks](bool with_stacks) {
    return open_folder(folder, with_stacks ? &stacks : nullptr);
  };
  OpenedSource opened = open(needs_stacks);
  opened.again = [open](bool with_stacks) { return open(with_stacks).records; };
  opened.lacks_stacks = !needs_stacks && ctf::is_trace(folder);
  return opened;
}

OpenedSource open_packed(const packed::Files& files, model::StackPool& stacks, bool needs_stacks) {
  const auto read = [files, &stacks](bool with_stacks) {
    return packed::read_files(files, with_stacks ? &stacks : nullptr);
  };
  return {.records = read(needs_stacks),
          .host = files.empty() ? "" : files.front()->directory.host(),
          .again = read,
          .lacks_stacks = !needs_stacks,
          .index = stream::Index::outline,
          .packed = files};
}

OpenedSource open_packed(base::Descriptor descriptor, const fs::path& path,
                         model::StackPool& stacks, bool needs_stacks) {
  const auto file = std::make_shared<packed::File>(std::move(descriptor), path.string());
  OpenedSource opened = open_packed({file}, stacks, needs_stacks);
  if (file->directory.is_unfinished()) {
    opened.notes.push_back(fmt::format(
        "{} has no end: its recorder did not finish it, or the file was cut short", path.string()));
  }
  return opened;
}

std::string start_of(const base::Descriptor& file, std::size_t most) {
  std::string start(most, '\0');
  const ssize_t size = pread(file.get(), start.data(), start.size(), 0);
  start.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return start;
}

[[noreturn]] void refuse_file(const fs::path& path, const base::Descriptor& file) {
  const std::string start = start_of(file, foreign::kEnoughToRecognise);
  if (const auto format = foreign::recognise(start)) {
    throw Error(fmt::format("{} is {}, which Lookback does not read: {}", path.string(),
                            format->name, format->advice));
  }
  const fs::path folder = fs::absolute(path).parent_path();
  if (std::error_code error; ctf::is_trace(folder) || fs::exists(folder / "metadata", error)) {
    throw Error(fmt::format("{} is one file of a trace: name its folder, {}", path.string(),
                            folder.string()));
  }
  throw Error(fmt::format(
      "{} is {}not a trace folder, a Lookback buffer or a core file, nor a Chrome trace (JSON in "
      "UTF-8){}",
      path.string(), start.empty() ? "empty, and so " : "",
      can_unpack() ? " or an archive"
                   : ". If it is an archive or compressed, unpack it first: this Lookback was "
                     "built without libarchive"));
}

// `layers` counts the archives that it came out of.
OpenedSource open_path(const fs::path& path, model::StackPool& stacks, bool needs_stacks,
                       int layers) {
  // An archive can hold a copy of itself.
  constexpr int kMostLayers = 4;
  std::error_code error;
  if (fs::is_directory(path, error)) {
    if (!packed::is_archive(path)) return open_folder_repeatably(path, stacks, needs_stacks);
    packed::OpenedArchive archive = packed::open_archive(path);
    OpenedSource opened = open_packed(archive.files, stacks, needs_stacks);
    opened.notes = std::move(archive.notes);
    return opened;
  }
  base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) base::fail("can't open " + path.string());
  const std::string start = start_of(file, packed::kEnoughToRecognise);
  if (packed::is_packed(start)) return open_packed(std::move(file), path, stacks, needs_stacks);
  if (start.starts_with("LOOKBACK")) {
    return open_history(
        {std::make_shared<buffer::Buffer>(std::move(file), path, buffer::Access::read)}, stacks);
  }
  if (start.starts_with("\177ELF")) {
    return open_history(buffer::buffers_in_core(file.get(), path), stacks);
  }
  if (!fs::is_regular_file(path, error)) refuse_file(path, file);
  if (layers == kMostLayers) {
    throw Error(path.string() + " has too many archives inside one another: unpack it first");
  }
  if (std::unique_ptr<Unpacked> files = unpack(path)) {
    return open_unpacked(std::move(files), path.string(), [&](const fs::path& inside) {
      return open_path(inside, stacks, needs_stacks, layers + 1);
    });
  }
  std::optional<foreign::ChromeTrace> trace = foreign::open_chrome_trace(path);
  if (!trace) refuse_file(path, file);
  return {.records = trace->read(),
          .notes = std::move(trace->notes),
          .again = [read = trace->read](bool /*needs_stacks*/) { return read(); }};
}

}  // namespace

OpenedSource open_history(const buffer::Buffers& buffers, model::StackPool& stacks) {
  const auto history = std::make_shared<const buffer::History>(buffers, stacks);
  return {.records = history->again(),
          .host = std::string(ring::text_in(buffers.front()->identity().host)),
          .again = [history](bool /*needs_stacks*/) { return history->again(); },
          .epoch_offset = buffers.front()->identity().epoch_offset};
}

OpenedSource open_source(std::string_view name, model::StackPool& stacks, bool needs_stacks) {
  if (buffer::parse_pid(name))
    return open_history(buffer::find_process(name, buffer::Access::read, buffer::Wanted::any),
                        stacks);
  const fs::path path(name);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool is_input = name == "-" && !fs::exists(status);
  if (is_input || fs::is_fifo(status)) {
    // A source is read more than once.
    return open_unpacked(save_pipe(is_input ? std::nullopt : std::optional(path)),
                         is_input ? "standard input" : path.string(), [&](const fs::path& saved) {
                           return open_path(saved, stacks, needs_stacks, 0);
                         });
  }
  if (status.type() == fs::file_type::not_found) {
    throw Error(
        fmt::format("no such file or folder: '{}'. A source is a trace folder, a pid, a buffer "
                    "file or a core file",
                    name));
  }
  if (error) base::fail("can't open " + path.string(), error.value());
  return open_path(path, stacks, needs_stacks, 0);
}

}  // namespace lookback::reader
