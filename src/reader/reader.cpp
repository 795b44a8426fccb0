#include <lookback/reader.hpp>

#include "ctf/folder.hpp"
#include "ctf/writer.hpp"
#include "reader/streams.hpp"

namespace lookback {

Reader Reader::open(std::string_view source, const Selection& selection) {
  return Reader(reader::open_stored_stream(source, selection));
}

Reader Reader::follow(std::string_view process, const Selection& selection, std::string_view from) {
  return Reader(reader::open_live_stream(process, selection, from, &model::lasting_stacks()));
}

Reader::Reader(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}
Reader::Reader(Reader&& other) noexcept = default;
Reader& Reader::operator=(Reader&& other) noexcept = default;
Reader::~Reader() = default;

const Record* Reader::next(Duration timeout) { return stream_->next(timeout); }

std::size_t Reader::read(std::size_t limit, const std::function<void(const Record&)>& visit,
                         Duration timeout) {
  std::size_t count = 0;
  for (; count < limit; ++count) {
    const Record* const record = next(count == 0 ? timeout : Duration(0));
    if (record == nullptr) break;
    visit(*record);
  }
  return count;
}

bool Reader::at_end() const { return stream_->at_end(); }
int Reader::descriptor() { return stream_->descriptor(); }
std::string Reader::cursor() const {
  buffer::Cursor::Letters letters;
  return std::string(stream_->cursor().text(letters));
}
void Reader::seek(std::string_view cursor) { stream_->seek(cursor); }
std::vector<std::string> Reader::damage() const { return stream_->damage(); }
std::vector<std::string> Reader::warnings() const { return stream_->warnings(); }

std::unique_ptr<Sink> create_trace(const std::filesystem::path& folder, bool force) {
  ctf::prepare_output(folder, force);
  return std::make_unique<ctf::TraceWriter>(folder);
}

}  // namespace lookback
