#include "ctf/reader.hpp"

#include "ctf/contents.hpp"
#include "ctf/folder.hpp"
#include "ctf/piece_set.hpp"
#include "ctf/stream_reader.hpp"
#include "model/merge.hpp"

namespace lookback::ctf {
namespace {

class TraceReader final : public Source {
 public:
  explicit TraceReader(const std::filesystem::path& folder) : contents_(read_contents(folder)) {
    std::vector<std::unique_ptr<Source>> streams;
    for (const StreamFile& stream : contents_.streams) {
      streams.push_back(read_stream(stream, contents_.classes));
    }
    streams_ = model::merge(std::move(streams));
  }

  const Record* next() override { return streams_->next(); }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all = contents_.damage;
    for (std::string& sentence : streams_->damage()) all.push_back(std::move(sentence));
    return all;
  }

  std::optional<Extent> extent() override { return streams_->extent(); }
  void skip_to(Time time) override { streams_->skip_to(time); }

 private:
  Contents contents_;
  std::unique_ptr<Source> streams_;
};

}  // namespace

std::unique_ptr<Source> open_trace(const std::filesystem::path& folder) {
  if (is_single_trace(folder)) return std::make_unique<TraceReader>(folder);
  const std::vector<Piece> pieces = pieces_in(folder);
  if (pieces.empty()) {
    throw Error(folder.string() +
                " is not a Lookback trace: give a folder that 'lookback record' or 'lookback "
                "snapshot' wrote");
  }
  return read_pieces(pieces);
}

}  // namespace lookback::ctf
