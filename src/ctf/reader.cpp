#include "ctf/reader.hpp"

#include <algorithm>

#include "ctf/contents.hpp"
#include "ctf/folder.hpp"
#include "ctf/piece_set.hpp"
#include "ctf/stream_reader.hpp"
#include "model/views.hpp"
#include "stream/merge.hpp"

namespace lookback::ctf {
namespace {

class TraceReader final : public stream::BatchSource {
 public:
  TraceReader(const std::filesystem::path& folder, model::StackPool* stacks)
      : contents_(read_contents(folder, stacks)) {
    std::vector<std::unique_ptr<Source>> streams;
    for (const StreamFile& stream : contents_.streams) {
      streams.push_back(read_stream(stream, contents_.classes));
    }
    streams_ = stream::merge(std::move(streams));
  }

  stream::Batch next_batch() override { return streams_->next_batch(); }
  [[nodiscard]] stream::Fates fates() const override { return contents_.fates; }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all = contents_.damage;
    stream::append(all, streams_->damage());
    return all;
  }

  std::optional<Extent> extent() override { return streams_->extent(); }
  void skip_to(Time time) override { streams_->skip_to(since_ = std::max(since_, time)); }

  // Only plain events and losses leave nothing behind that a later record depends on.
  void narrow_to(const stream::Interest& interest) override {
    const auto is_plain = [](const std::unique_ptr<EventClass>& each) {
      return each == nullptr || each->type().kind == Kind::lost ||
             (each->type().pairing == Pairing::none &&
              model::role_of(each->type()) == model::Role::none);
    };
    const stream::Period* const first = interest.periods.next_from(Time::min());
    if (first != nullptr && std::ranges::all_of(contents_.classes.by_id, is_plain))
      skip_to(first->from);
  }

 private:
  Time since_ = Time::min();
  Contents contents_;
  std::unique_ptr<stream::BatchSource> streams_;
};

}  // namespace

std::unique_ptr<stream::BatchSource> open_trace(const std::filesystem::path& folder,
                                                model::StackPool* stacks) {
  if (is_single_trace(folder)) return std::make_unique<TraceReader>(folder, stacks);
  const std::vector<PieceFolder> pieces = pieces_in(folder);
  if (pieces.empty()) {
    throw Error(folder.string() +
                " is not a Lookback trace: give a folder that 'lookback record' or 'lookback "
                "snapshot' wrote");
  }
  return read_pieces(pieces, stacks);
}

}  // namespace lookback::ctf
