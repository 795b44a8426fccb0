#include <fmt/format.h>

#include <map>

#include "base/json.hpp"
#include "base/units.hpp"
#include "buffer/attachment.hpp"
#include "buffer/finder.hpp"
#include "buffer/inventory.hpp"
#include "buffer/present.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "output/summary_output.hpp"
#include "output/table.hpp"

namespace lookback::cli {
namespace {

struct ProcessRow {
  std::uint32_t pid;
  std::string name;
  std::string state;
  bool is_running;
  stream::Fate fate;
  std::optional<std::uint32_t> recorder;
  std::uint64_t size = 0;
  std::uint64_t used = 0;
  Duration idle{};
  std::string file{};
  bool was_removed = false;
  bool is_readable = true;
};

class Ps final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.flag("--all", all_,
                "Also running processes with other buffer folders, or in containers");
    parser.flag("--json", json_, "One JSON object a line");
  }

  int run() override {
    const auto folders = buffer::folders_to_search();
    for (const auto& folder : folders) {
      for (const auto& path : buffer::buffer_files(folder)) {
        try {
          if (const auto buffer = buffer::open_found(path, buffer::Access::read))
            add(*buffer, buffer->identity().pid);
        } catch (const Error& error) {
          say(error.what());
        }
      }
    }
    if (all_) add_running_processes();
    for (const auto& removed : buffer::removed_buffers(all_ ? decltype(folders){} : folders))
      add_removed(removed);
    std::vector<ProcessRow> rows;
    for (const auto& [process, row] : rows_) rows.push_back(row);
    std::ranges::sort(rows, {}, [](const ProcessRow& row) {
      return std::tuple(!row.is_running, row.is_running ? Duration(0) : row.idle, row.pid);
    });
    if (json_) {
      for (const ProcessRow& row : rows) write_out(as_json(row) + '\n');
    } else if (rows.empty()) {
      say(fmt::format("no process has a buffer in {}", folders.front().string()));
    } else {
      write_out(as_table(rows));
    }
    return kDone;
  }

 private:
  void add_running_processes() {
    for (const std::uint32_t pid : buffer::running_pids()) {
      try {
        for (const auto& buffer : buffer::mapped_buffers(pid, buffer::Access::read))
          add(*buffer, pid);
      } catch (const Error& error) {
        say(error.what());
      }
    }
  }

  void add_removed(const buffer::RemovedBuffer& removed) {
    if (removed.buffer) add(*removed.buffer, removed.pid);
    ProcessRow& row = rows_[removed.buffer ? removed.buffer->identity().process : removed.pid];
    if (!removed.buffer)
      row = {
          removed.pid, removed.process_name, "running", true, {.ending = stream::Ending::running},
          {}};
    if (!row.was_removed) row.state += ", file removed";
    row.file = removed.path;
    row.was_removed = true;
    row.is_readable = removed.buffer != nullptr;
  }

  // A process that has called exec has several buffers. The live or the latest one stands for it.
  void add(const buffer::Buffer& buffer, std::uint32_t pid) {
    const stream::Fate fate = buffer::fate_of(buffer);
    ProcessRow row{pid,
                   fate.name,
                   ending_text(fate),
                   fate.ending == stream::Ending::running,
                   fate,
                   buffer::consumer_of(buffer)};
    for (const buffer::ChannelInfo& channel : buffer::channels_of(buffer)) {
      row.size += channel.size;
      row.used += channel.used;
    }
    const auto active = static_cast<std::uint64_t>(buffer.header().active.load().count()) +
                        static_cast<std::uint64_t>(buffer.identity().epoch_offset.count());
    row.idle =
        std::max(ring::read_clock(CLOCK_REALTIME) - Duration(active & INT64_MAX), Duration(0));
    row.idle += suspended_since(buffer.dating().suspends, buffer.header().active.load());
    row.file = buffer.path();
    const auto [place, is_new] = rows_.try_emplace(buffer.identity().process, row);
    if (row.is_running || (!place->second.is_running && row.idle < place->second.idle))
      place->second = row;
  }

  static std::string as_table(const std::vector<ProcessRow>& rows) {
    std::vector<std::vector<std::string>> cells{
        {"PID", "NAME", "STATE", "SIZE", "USED", "LAST EVENT"}};
    for (const ProcessRow& row : rows) {
      cells.push_back(
          {std::to_string(row.pid), row.name,
           row.recorder ? fmt::format("{}, recorded by {}", row.state, *row.recorder) : row.state,
           base::size_text(row.size), base::size_text(row.used),
           row.idle < std::chrono::seconds(2) ? "just now"
                                              : base::duration_text(row.idle) + " ago"});
      if (!row.is_readable) std::fill(cells.back().end() - 3, cells.back().end(), "unknown");
    }
    return output::table(cells);
  }

  static std::string as_json(const ProcessRow& row) {
    return base::json_object([&row](base::JsonWriter& json) {
      json.add("pid", row.pid)
          .add("name", row.name)
          .add("state", row.is_running ? "running" : "dead");
      output::add_ending(json, row.fate);
      json.add("recorder", row.recorder)
          .add("size", row.is_readable ? std::optional(row.size) : std::nullopt)
          .add("used", row.is_readable ? std::optional(row.used) : std::nullopt)
          .add("file", row.file)
          .add("file_removed", row.was_removed);
    });
  }

  bool all_ = false;
  bool json_ = false;
  std::map<std::uint64_t, ProcessRow> rows_;
};

}  // namespace

std::unique_ptr<Command> ps_command() { return std::make_unique<Ps>(); }

}  // namespace lookback::cli
