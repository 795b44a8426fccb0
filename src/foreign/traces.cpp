#include "foreign/traces.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "ctf/folder.hpp"
#include "foreign/decoder_process.hpp"
#include "foreign/system_calls.hpp"
#include "foreign/threads.hpp"
#include "model/builtin.hpp"
#include "model/payload.hpp"
#include "stream/merge.hpp"

namespace lookback::foreign {
namespace {

class ForeignSource final : public Source {
 public:
  explicit ForeignSource(Traces traces) : traces_(std::move(traces)), decoder_(traces_.folders) {
    for (;;) {
      std::optional<Message> message = decoder_.receive();
      if (!message) throw Error(crash_text());
      if (message->tag == Tag::ready) {
        host_ = message->take_text();
        has_kernel_ = message->take<std::uint8_t>() != 0;
        kernel_release_ = message->take_text();
        return;
      }
      if (message->tag == Tag::failure) throw Error(message->take_text());
      (message->tag == Tag::note ? notes_ : damage_).push_back(message->take_text());
    }
  }

  const Record* next() override {
    while (!at_end_) {
      std::optional<Message> message = decoder_.receive();
      if (message && message->tag == Tag::end) break;
      const Record* record = nullptr;
      if (!message || !take(*message, record)) {
        damage_.push_back(crash_text());
        break;
      }
      if (record == nullptr) continue;
      stream::widen(seen_, Extent{record->time, record->time});
      return record;
    }
    at_end_ = true;
    return nullptr;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return damage_; }

  // Packets bound their events only loosely, so this takes a pass of its own.
  std::optional<Extent> extent() override {
    if (!knows_extent_) {
      ForeignSource again(traces_);
      while (again.next() != nullptr) {
      }
      take_extent_from(again);
    }
    return extent_;
  }

  // `other` has read the same traces to their end.
  void take_extent_from(const ForeignSource& other) {
    knows_extent_ = true;
    extent_ = other.seen_;
  }

  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] bool has_kernel() const { return has_kernel_; }
  [[nodiscard]] const std::string& kernel_release() const { return kernel_release_; }

 private:
  struct Class {
    const EventType* type;
    Origin origin;
  };

  [[nodiscard]] std::string crash_text() const {
    return fmt::format(
        "libbabeltrace2 crashed on {}: the trace is damaged, or uses a part of CTF that it lacks",
        traces_.root.string());
  }

  // Returns false for a message that makes no sense, which a decoder may send before it crashes.
  bool take(Message& message, const Record*& record) {
    switch (message.tag) {
      case Tag::type:
        return take_type(message);
      case Tag::event:
        record = &record_;
        return take_event(message);
      case Tag::loss:
        record = &take_loss(message);
        return message.is_sound;
      default:
        damage_.push_back(message.take_text());
        return message.is_sound;
    }
  }

  bool take_type(Message& message) {
    Origin origin = message.take_origin();
    EventType type = message.take_type();
    if (!message.is_sound || !model::is_sound(type)) return false;
    classes_.push_back({&intern(std::move(type)), std::move(origin)});
    return true;
  }

  bool take_event(Message& message) {
    const auto number = message.take<std::uint32_t>();
    const Time time{message.take<Duration>()};
    if (!message.is_sound || number >= classes_.size()) return false;
    const Class& of = classes_[number];
    const auto context = model::check_payload(of.type->context, message.rest);
    if (!context) return false;
    record_ = {.type = of.type,
               .origin = &of.origin,
               .time = time,
               .context = message.rest.first(context->size),
               .fields = message.rest.subspan(context->size)};
    return model::check_payload(of.type->fields, record_.fields).has_value();
  }

  const Record& take_loss(Message& message) {
    loser_ = message.take_origin();
    const Time time{message.take<Duration>()};
    const Time until{message.take<Duration>()};
    const auto count = message.take<std::uint64_t>();
    const std::string cause = message.take_text();
    return loss_.emplace(&loser_, time, Loss{count, until, cause}).record();
  }

  Traces traces_;
  DecoderProcess decoder_;
  std::deque<Class> classes_;
  std::vector<std::string> notes_;
  std::vector<std::string> damage_;
  std::string host_;
  std::string kernel_release_;
  bool has_kernel_ = false;
  bool at_end_ = false;
  bool knows_extent_ = false;
  std::optional<Extent> extent_;
  std::optional<Extent> seen_;  // that of the records read so far
  Record record_;
  Origin loser_;
  std::optional<model::LossRecord> loss_;
};

}  // namespace

Traces find_traces(const std::filesystem::path& root) {
  namespace fs = std::filesystem;
  // A rotated LTTng session has its traces at archives/CHUNK/ust/uid/1000/64-bit.
  constexpr int kDeepest = 8;
  constexpr std::size_t kMostEntries = 200'000;

  Traces traces{root};
  std::deque<std::pair<fs::path, int>> waiting{{root, 0}};
  for (std::size_t entries = 0; !waiting.empty(); waiting.pop_front()) {
    const auto& [folder, depth] = waiting.front();
    std::error_code error;
    if (ctf::is_single_trace(folder)) {
      traces.own.push_back(folder);
    } else if (fs::is_regular_file(folder / "metadata", error)) {
      traces.folders.push_back(folder);
    } else if (depth < kDeepest) {
      for (const std::string& name : ctf::names_in(folder)) {
        const fs::path path = folder / name;
        if (fs::is_directory(fs::symlink_status(path, error)) && name != "lost+found") {
          waiting.emplace_back(path, depth + 1);
        }
        if (++entries > kMostEntries) {
          throw Error(root.string() +
                      " holds too much to search for traces: name a trace's folder");
        }
      }
    }
  }
  std::ranges::sort(traces.folders);
  return traces;
}

OpenedTraces open_traces(const Traces& traces) {
  auto source = std::make_unique<ForeignSource>(traces);
  std::vector<std::string> notes = source->notes();
  std::string host = source->host();
  const std::string release = source->kernel_release();
  Survey survey;
  if (source->has_kernel()) {
    survey = survey_threads(*source, release);
    notes.insert(notes.end(), survey.notes.begin(), survey.notes.end());
    const auto surveyed = std::exchange(source, std::make_unique<ForeignSource>(traces));
    source->take_extent_from(*surveyed);
  }
  for (const std::filesystem::path& folder : traces.own) {
    notes.push_back(folder.string() +
                    " is Lookback's own trace and is left out: name it by itself");
  }
  return {add_system_calls(find_threads(std::move(source), release, std::move(survey))),
          std::move(notes), std::move(host)};
}

}  // namespace lookback::foreign
