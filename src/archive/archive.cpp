#include "archive/archive.hpp"

#include <fmt/format.h>

#include <list>
#include <set>
#include <thread>

#include "archive/saver.hpp"
#include "base/console.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "filter/site_globs.hpp"
#include "packed/compression.hpp"

namespace lookback::archive {
namespace {

namespace fs = std::filesystem;

constexpr Duration kLongestRest = std::chrono::milliseconds(100);
constexpr Duration kShortestRest = std::chrono::milliseconds(1);

Duration wall_clock_lead() { return ring::read_clock(CLOCK_REALTIME) - ring::read_clock(); }

class Archiver {
 public:
  explicit Archiver(const Options& options)
      : options_(options), store_(options.folder, options.limits) {}

  // Gives how long to rest.
  Duration step() {
    // A follower dates records by the wall clock as it was when it began.
    if (std::chrono::abs(wall_clock_lead() - lead_) > std::chrono::milliseconds(500)) stop();
    if (ring::read_clock() - searched_at_ >= kLongestRest) search();
    double fullest = 0;
    for (Saver& saver : savers_) {
      fullest = std::max(fullest, saver.step());
      if (!saver.has_ended()) continue;
      for (const auto& each : saver.buffers()) known_.insert(each->path());
    }
    savers_.remove_if([](const Saver& saver) { return saver.has_ended(); });
    tidy();
    // It aims to come back before an eighth of any ring is new.
    constexpr double kAim = 0.125;
    rest_ =
        std::clamp(std::chrono::duration_cast<Duration>(rest_ * kAim / std::max(fullest, kAim / 2)),
                   kShortestRest, kLongestRest);
    return rest_;
  }

  void stop() {
    for (Saver& saver : savers_) {
      saver.step();
      if (!saver.has_ended()) saver.close_file();
    }
    savers_.clear();
    known_.clear();
    tidy();
    store_.settle();
    lead_ = wall_clock_lead();
  }

 private:
  void search() {
    searched_at_ = ring::read_clock();
    std::set<fs::path> known;
    for (const fs::path& folder : buffer::folders_to_search()) {
      for (const fs::path& path : buffer::buffer_files(folder)) {
        if (known_.contains(path) || consider(path)) known.insert(path);
      }
    }
    known_ = std::move(known);
  }

  // False if it is not ready to be read.
  bool consider(const fs::path& path) {
    buffer::Buffers buffers;
    try {
      const std::shared_ptr<buffer::Buffer> found = buffer::open_found(path, buffer::Access::read);
      if (!found) return false;
      buffers = buffer::buffers_of_same_process(found);
    } catch (const Error& error) {
      base::say(fmt::format("not saved: {}", error.what()));
      return true;
    }
    const auto is_wanted = [this](const std::shared_ptr<buffer::Buffer>& each) {
      return options_.names.empty() || filter::selects(options_.names, {each->process_name(), ""});
    };
    const auto follows_it = [&buffers](const Saver& saver) {
      return saver.buffers().front()->identity().process == buffers.front()->identity().process;
    };
    if (std::ranges::any_of(buffers, is_wanted) && std::ranges::none_of(savers_, follows_it) &&
        !store_.has_all_of(buffers))
      savers_.emplace_back(buffers, store_, options_.limits);
    return true;
  }

  void tidy() {
    for (std::size_t tries = 0; tries <= savers_.size(); ++tries) {
      std::uint64_t open_size = 0;
      for (const Saver& saver : savers_) open_size += saver.open_size();
      if (store_.tidy(open_size, savers_.size()) || savers_.empty()) return;
      Saver& largest = *std::ranges::max_element(savers_, {}, &Saver::open_size);
      // Closing a file that is next to empty would only make another.
      if (largest.open_size() < options_.limits.file_size() / 16) return;
      largest.start_new_file();
    }
  }

  const Options& options_;
  Store store_;
  std::list<Saver> savers_;
  std::set<fs::path> known_;  // the buffers that need no second look
  ring::Nanos searched_at_{};
  Duration lead_ = wall_clock_lead();
  Duration rest_ = kShortestRest;
};

}  // namespace

void keep(const Options& options, const std::function<bool()>& must_stop) {
  packed::require_zstd();
  base::allow_many_descriptors();
  Archiver archiver(options);
  Duration rest = archiver.step();
  const Limits& limits = options.limits;
  base::say(fmt::format("archiving {} to {}, up to {}{}; Ctrl-C stops",
                        options.names.empty() ? "all processes" : "'" + options.names + "'",
                        options.folder.string(), base::size_text(limits.size),
                        limits.age ? " and " + base::duration_text(*limits.age) : ""));
  for (; !must_stop(); rest = archiver.step()) std::this_thread::sleep_for(rest);
  archiver.stop();
}

}  // namespace lookback::archive
