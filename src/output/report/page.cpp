#include "output/report/page.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <bit>
#include <utility>

#include "output/output.hpp"

namespace lookback::output::report {
namespace {

constexpr char kViewerText[] =
#include "viewer.inc"
    ;
constexpr std::string_view kViewer(kViewerText, sizeof kViewerText - 1);
constexpr std::string_view kPlaceOfData = "<!--data-->";
constexpr std::string_view kSignature = R"(<meta name="generator" content="Lookback">)";

// One element of deflated bytes. In base 64, no recorded text can end the element or start another.
class Block {
 public:
  Block(Output& output, std::string_view id) : output_(output) {
    // Higher levels take several times as long, to save about a tenth.
    if (deflateInit(&stream_, 2) != Z_OK) throw Error("there is no memory to compress the page");
    output_.buffer().append(R"(<script type="application/octet-stream" id=")");
    output_.buffer().append(id);
    output_.buffer().append("\">");
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { deflateEnd(&stream_); }

  void add(std::string_view text) {
    plain_.append(text);
    if (plain_.size() >= kBatchSize) compress(Z_NO_FLUSH);
  }

  // Seven bits a byte, the lowest first.
  void add_number(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) plain_.put(static_cast<std::uint8_t>(number | 0x80));
    plain_.put(static_cast<std::uint8_t>(number));
    if (plain_.size() >= kBatchSize) compress(Z_NO_FLUSH);
  }

  void finish() {
    compress(Z_FINISH);
    if (bit_count_ > 0) {
      put_digit(bits_ << (6 - bit_count_));
      output_.buffer().append(bit_count_ == 2 ? "==" : "=");
    }
    output_.buffer().append("</script>");
    output_.end_line();
  }

 private:
  static constexpr std::size_t kBatchSize = std::size_t{256} << 10;

  void compress(int flush) {
    stream_.next_in = reinterpret_cast<const Bytef*>(plain_.data());
    stream_.avail_in = static_cast<uInt>(plain_.size());
    do {
      stream_.next_out = packed_.data();
      stream_.avail_out = static_cast<uInt>(packed_.size());
      deflate(&stream_, flush);
      for (const Bytef* byte = packed_.data(); byte != stream_.next_out; ++byte) put_byte(*byte);
      output_.flush();
    } while (stream_.avail_out == 0);
    plain_.clear();
  }

  void put_byte(Bytef byte) {
    bits_ = bits_ << 8 | byte;
    for (bit_count_ += 8; bit_count_ >= 6; bit_count_ -= 6) put_digit(bits_ >> (bit_count_ - 6));
  }

  void put_digit(std::uint32_t bits) {
    static constexpr std::string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    output_.buffer().put(kDigits[bits & 63]);
  }

  Output& output_;
  z_stream stream_{};
  base::ByteBuffer plain_;
  std::vector<Bytef> packed_ = std::vector<Bytef>(kBatchSize);
  std::uint32_t bits_ = 0;
  int bit_count_ = 0;
};

// Column by column, since like numbers compress well together.
void write_items(Block& block, const Items& page_items, Time origin) {
  const std::vector<Item>& items = page_items.items();
  Time previous = items.empty() ? origin : std::min(origin, items.front().start);
  block.add_number(items.size());
  block.add_number(distance(previous, origin));
  for (const Item& item : items) {
    block.add_number(distance(std::exchange(previous, item.start), item.start));
  }
  for (const Item& item : items) block.add_number(distance(item.start, item.end));
  for (const Item& item : items) block.add_number(item.type);
  for (const Item& item : items) block.add_number(item.thread);
  for (const Item& item : items) block.add_number(item.stack);
  for (const Item& item : items) block.add_number(item.flags);
  for (const Item& item : items) {
    const EventType* const type = page_items.tables().types()[item.type].type;
    if (type != nullptr && type->kind == Kind::counter) {
      const auto bytes = std::bit_cast<std::array<char, sizeof item.value>>(item.value);
      block.add({bytes.data(), bytes.size()});
    } else {
      block.add_number(item.value);
    }
  }
}

}  // namespace

void write_page(int fd, std::string_view facts, const Items& page_items, Time origin) {
  Output output(fd);
  const std::size_t place = kViewer.find(kPlaceOfData);
  output.buffer().append(kViewer.substr(0, place));

  Block facts_block(output, "facts");
  facts_block.add(facts);
  facts_block.finish();

  Block items_block(output, "items");
  write_items(items_block, page_items, origin);
  items_block.finish();

  Block text_block(output, "text");
  for (const Item& item : page_items.items()) {
    text_block.add(page_items.text_of(item));
    text_block.add("\n");
  }
  text_block.finish();

  output.buffer().append(kViewer.substr(place + kPlaceOfData.size()));
  output.flush();
}

bool is_page(std::string_view start) { return start.find(kSignature) != std::string_view::npos; }

}  // namespace lookback::output::report
