#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/units.hpp"
#include "buffer/control_file.hpp"
#include "buffer/finder.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"

namespace lookback::cli {
namespace {

class Clean final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.arguments("PID", processes_, "Only these; without any, all in the buffer folder");
  }

  int run() override {
    buffer::Buffers buffers;
    for (const std::string& process : processes_) {
      const buffer::Buffers found =
          buffer::find_process(process, buffer::Access::read, buffer::Wanted::any);
      if (std::ranges::any_of(found, &buffer::Buffer::is_alive))
        throw Error(fmt::format("process {} is still running", process));
      buffers.insert(buffers.end(), found.begin(), found.end());
    }
    for (const auto& buffer : buffers) remove_if_dead(*buffer);
    if (processes_.empty()) clean_folder();
    say(fmt::format("removed {} ({})", base::count_text(removed_, "buffer"),
                    base::size_text(bytes_)));
    return kDone;
  }

 private:
  // The buffers from before an exec belong to a process that may still be running.
  void clean_folder() {
    std::map<std::string, std::vector<std::filesystem::path>> by_process;
    for (const auto& path : buffer::buffer_files(buffer::buffer_folder())) {
      const std::string name = path.filename();
      by_process[name.substr(0, name.rfind('-'))].push_back(path);
    }
    for (const auto& [process, paths] : by_process) {
      buffer::Buffers buffers;
      try {
        for (const auto& path : paths) {
          if (auto buffer = buffer::open_found(path, buffer::Access::read))
            buffers.push_back(std::move(buffer));
        }
      } catch (const Error& error) {
        say(fmt::format("{}; it is left alone", error.what()));
        continue;
      }
      if (std::ranges::any_of(buffers, &buffer::Buffer::is_alive)) continue;
      for (const auto& buffer : buffers) remove_if_dead(*buffer);
    }
  }

  void remove_if_dead(const buffer::Buffer& buffer) {
    if (buffer.is_copy() || buffer::ControlFile::parent_of(buffer)) {
      if (processes_.empty()) return;
      return say(
          fmt::format("{} is left alone: {}", buffer.path().string(),
                      buffer.is_copy() ? "it is a saved copy" : "a recorder has yet to drain it"));
    }
    struct stat status {};
    if (fstat(buffer.fd(), &status) != 0 || unlink(buffer.path().c_str()) != 0) {
      if (errno != ENOENT) base::fail("can't remove " + buffer.path().string());
      return;
    }
    ++removed_;
    bytes_ += static_cast<std::uint64_t>(status.st_blocks) * 512;
  }

  std::vector<std::string> processes_;
  std::uint64_t removed_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Command> clean_command() { return std::make_unique<Clean>(); }

}  // namespace lookback::cli
