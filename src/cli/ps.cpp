#include <fmt/format.h>

#include <map>

#include "capture/attachment.hpp"
#include "capture/finder.hpp"
#include "capture/inventory.hpp"
#include "capture/wording.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"

namespace lookback::cli {
namespace {

struct ProcessRow {
  std::uint32_t pid;
  std::string name;
  std::string state;
  bool is_running;
  std::optional<unsigned> exit_status;
  std::optional<std::uint32_t> recorder;
  std::uint64_t size = 0;
  std::uint64_t used = 0;
  Duration idle{};
  std::string file{};
};

class Ps final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.flag("--all", all_,
                "Also running processes with other buffer folders, or in containers");
    parser.flag("--json", json_, "One JSON object a line");
  }

  int run() override {
    const auto folders = capture::folders_to_search();
    for (const auto& folder : folders) {
      for (const auto& path : capture::buffer_files(folder)) {
        try {
          if (const auto buffer = capture::open_found(path, capture::Access::read))
            add(*buffer, buffer->identity().pid);
        } catch (const Error& error) {
          say(error.what());
        }
      }
    }
    if (all_) add_running_processes();
    std::vector<ProcessRow> rows;
    for (const auto& [process, row] : rows_) rows.push_back(row);
    std::ranges::sort(rows, {}, [](const ProcessRow& row) {
      return std::tuple(!row.is_running, row.is_running ? Duration(0) : row.idle, row.pid);
    });
    if (json_) {
      for (const ProcessRow& row : rows) write_out(as_json(row));
    } else if (rows.empty()) {
      say(fmt::format("no process has a buffer in {}", folders.front().string()));
    } else {
      write_out(as_table(rows));
    }
    return kDone;
  }

 private:
  void add_running_processes() {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
      const auto pid =
          static_cast<std::uint32_t>(std::strtoul(entry.path().filename().c_str(), nullptr, 10));
      try {
        for (const auto& buffer :
             pid != 0 ? capture::mapped_buffers(pid, capture::Access::read) : capture::Buffers{})
          add(*buffer, pid);
      } catch (const Error& error) {
        say(error.what());
      }
    }
  }

  // A process that has called exec has several buffers. The live or the latest one stands for it.
  void add(const capture::Buffer& buffer, std::uint32_t pid) {
    ProcessRow row{pid,
                   buffer.process_name(),
                   capture::state_of(buffer),
                   buffer.is_alive(),
                   buffer.exit_status(),
                   capture::consumer_of(buffer)};
    for (const capture::ChannelInfo& channel : capture::channels_of(buffer)) {
      row.size += channel.size;
      row.used += channel.used;
    }
    const auto active = static_cast<std::uint64_t>(buffer.header().active.load().count()) +
                        static_cast<std::uint64_t>(buffer.identity().epoch_offset.count());
    row.idle =
        std::max(ring::read_clock(CLOCK_REALTIME) - Duration(active & INT64_MAX), Duration(0));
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
           capture::size_text(row.size), capture::size_text(row.used),
           row.idle < std::chrono::seconds(2) ? "just now"
                                              : capture::duration_text(row.idle) + " ago"});
    }
    return table(cells);
  }

  static std::string as_json(const ProcessRow& row) {
    const auto number = [](const auto& value) { return value ? std::to_string(*value) : "null"; };
    return fmt::format(
        R"({{"pid":{},"name":{},"state":"{}","exit_status":{},"recorder":{},"size":{},"used":{},"file":{}}})"
        "\n",
        row.pid, json_string(row.name), row.is_running ? "running" : "dead",
        number(row.exit_status), number(row.recorder), row.size, row.used, json_string(row.file));
  }

  bool all_ = false;
  bool json_ = false;
  std::map<std::uint64_t, ProcessRow> rows_;
};

}  // namespace

std::unique_ptr<Command> ps_command() { return std::make_unique<Ps>(); }

}  // namespace lookback::cli
