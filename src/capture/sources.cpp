#include "capture/sources.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "capture/core_file.hpp"
#include "capture/finder.hpp"
#include "capture/history.hpp"
#include "ctf/folder.hpp"
#include "ctf/reader.hpp"
#include "ctf/sidecar.hpp"
#include "foreign/traces.hpp"
#include "os/error.hpp"

namespace lookback::capture {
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
  return {std::move(opened.records), std::move(opened.notes), std::move(opened.host)};
}

OpenedSource open_folder(const fs::path& folder) {
  if (!ctf::is_trace(folder)) {
    if (!buffer_files(folder).empty()) {
      throw Error(
          fmt::format("{0} is a folder of buffers: name a pid or a file in it, which "
                      "'LOOKBACK_DIR={0} lookback ps' lists",
                      folder.string()));
    }
    return open_foreign(folder);
  }
  OpenedSource opened{ctf::open_trace(folder)};
  opened.host = ctf::host_of(folder);
  if (ctf::state_of(folder) == ctf::TraceState::unfinished) {
    opened.notes.push_back(
        fmt::format("the recorder of {0} did not finish it, so it ends early. "
                    "'lookback snapshot {0} -o DIR' makes a finished copy",
                    folder.string()));
  }
  return opened;
}

Buffers open_file(const fs::path& path) {
  os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) os::fail("can't open " + path.string());
  std::array<char, 8> bytes{};
  const ssize_t size = pread(file.get(), bytes.data(), bytes.size(), 0);
  const std::string_view start(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (start == "LOOKBACK") return {std::make_shared<Buffer>(std::move(file), path, Access::read)};
  if (start.starts_with("\177ELF")) return buffers_in_core(file.get(), path);
  for (const std::string_view packed : {"\x28\xB5\x2F\xFD", "\x1F\x8B",
                                        "\xFD"
                                        "7zXZ",
                                        "\x04\x22\x4D\x18"}) {
    if (start.starts_with(packed)) {
      throw Error(path.string() +
                  " is compressed: unpack it first, as 'coredumpctl dump -o FILE' does for a core");
    }
  }
  const fs::path folder = fs::absolute(path).parent_path();
  if (std::error_code error; ctf::is_trace(folder) || fs::exists(folder / "metadata", error)) {
    throw Error(fmt::format("{} is one file of a trace: name its folder, {}", path.string(),
                            folder.string()));
  }
  throw Error(fmt::format("{} is {}not a trace folder, a Lookback buffer or a core file",
                          path.string(), size == 0 ? "empty, and so " : ""));
}

OpenedSource open_history(const Buffers& buffers) {
  return {.records = std::make_unique<History>(buffers),
          .host = std::string(ring::text_in(buffers.front()->identity().host))};
}

}  // namespace

OpenedSource open_source(std::string_view name) {
  if (parse_pid(name)) return open_history(find_process(name, Access::read, Wanted::any));
  const fs::path path(name);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) {
    throw Error(
        fmt::format("no such file or folder: '{}'. A source is a trace folder, a pid, a buffer "
                    "file or a core file",
                    name));
  }
  if (error) os::fail("can't open " + path.string(), error.value());
  if (fs::is_directory(status)) return open_folder(path);
  return open_history(open_file(path));
}

model::Selection parse_selection(const Selection& selection) {
  model::Selection parsed{selection.events, selection.filter, selection.channel};
  if (!selection.since.empty()) parsed.since = model::parse_moment(selection.since);
  if (!selection.until.empty()) parsed.until = model::parse_moment(selection.until);
  parsed.last = selection.last;
  parsed.pairs = model::parse_pairs(selection.pair);
  [[maybe_unused]] const model::Matcher checked(parsed);
  return parsed;
}

}  // namespace lookback::capture
