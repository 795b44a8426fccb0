// Reads buffers and traces from a program of your own. C++20; link lookback::reader.
//
//   for (const lookback::Record& record : lookback::Reader::open("pid:41", {.events = "db.*"})) {
//     for (const lookback::Value& value : lookback::fields_of(record)) ...
//   }
//
// Failures throw lookback::Error. An object is for one thread at a time. Reading a buffer installs
// a SIGBUS handler, against a file that shrinks, which passes on every fault that isn't its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>
#include <lookback/value.hpp>

namespace lookback {

// Each member is spelled as the command's option of that name. An empty one leaves nothing out.
struct Selection {
  std::string events{};
  std::string filter{};
  std::string channel{};
  std::string since{};
  std::string until{};
  std::optional<std::uint64_t> last{};
  std::vector<std::string> pair{};  // each "[NAME=]BEGIN,END[,KEY]"; applied before the others
};

// Records in time order, with the durations of spans.
class Reader {
 public:
  static constexpr Duration kForever = Duration::max();

  // What a source holds now. It is a CTF trace of any tool, a pid, a buffer file or a core file.
  static Reader open(std::string_view source, const Selection& selection = {});

  // A process's history, and then its new records until it ends. It takes nothing from other
  // readers. `from` is empty, "now" or a cursor(). `last` limits the history alone.
  static Reader follow(std::string_view process, const Selection& selection = {},
                       std::string_view from = {});

  Reader(Reader&& other) noexcept;
  Reader& operator=(Reader&& other) noexcept;
  ~Reader();

  // Null at the end, or if none came in time. The record lasts until the next read.
  const Record* next(Duration timeout = kForever);

  // Waits as next() does for one record, then adds those that are ready, up to `limit` in all.
  std::size_t read(std::size_t limit, const std::function<void(const Record&)>& visit,
                   Duration timeout = kForever);

  [[nodiscard]] bool at_end() const;

  // For poll(). It turns readable when there may be records, or at the end, and stays so until
  // next() gives null. Don't read or close it.
  int descriptor();

  // The place after the latest record. Another reader of the same source can go on from it, and
  // is told exactly how many records it missed.
  [[nodiscard]] std::string cursor() const;
  void seek(std::string_view cursor);

  // One sentence for each damaged part that was passed over.
  [[nodiscard]] std::vector<std::string> damage() const;
  // One sentence for each thing worth knowing, such as a field in the filter that no record had.
  [[nodiscard]] std::vector<std::string> warnings() const;

  class Iterator {
   public:
    using value_type = Record;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Reader& reader) : reader_(&reader), record_(reader.next()) {}
    const Record& operator*() const { return *record_; }
    Iterator& operator++() {
      record_ = reader_->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return record_ == nullptr; }

   private:
    Reader* reader_;
    const Record* record_;
  };

  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

  class Stream;

 private:
  explicit Reader(std::unique_ptr<Stream> stream);

  std::unique_ptr<Stream> stream_;
};

// Writes a CTF trace. A folder that holds anything is refused, unless `force`.
std::unique_ptr<Sink> create_trace(const std::filesystem::path& folder, bool force = false);

// For a transport of your own: a Consumer beside the process, and a Decoder wherever the pieces go.

// Send every member, and keep the order within each channel and lane.
struct Piece {
  enum class Content : std::uint8_t {
    records,      // a sub-buffer's bytes from `offset`
    late_record,  // one that was still being written when its piece was taken
    books,        // the lane's counts, from which losses follow
  };

  Content content = Content::records;
  std::uint32_t channel = 0;
  std::uint32_t lane = 0;
  std::uint64_t first_seq = 0;
  std::uint32_t offset = 0;
  ByteView bytes{};
};

// The one reader that hands sub-buffers back to the writers, as `lookback record` does.
class Consumer {
 public:
  // What writers do when the ring is full.
  enum class WhenFull : std::uint8_t { overwrite, discard, block };
  enum class Take : std::uint8_t { whole, partial };

  // Throws if the process has a consumer already, and says which.
  explicit Consumer(std::string_view process, WhenFull when_full = WhenFull::discard);
  Consumer(Consumer&& other) noexcept;
  Consumer& operator=(Consumer&& other) noexcept;
  ~Consumer();

  // The next piece, if there is one now. `partial` also takes from sub-buffers that are still being
  // filled. The bytes are a checked copy, and last until put().
  std::optional<Piece> get(Take take = Take::whole);

  // Ends the piece from get(), which lets writers reuse its sub-buffer. Returns false if they have
  // overwritten it meanwhile.
  bool put();

  // Returns when writers reach the watershed, when the process exits, or after `timeout`.
  void wait(Duration timeout);

  // Whether the process has ended and every piece was taken.
  [[nodiscard]] bool at_end() const;

  // What a Decoder needs to know. Ask after get(), and send it first whenever its size has changed.
  ByteView description();

 private:
  class State;
  std::unique_ptr<State> state_;
};

class Decoder {
 public:
  Decoder();
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder&& other) noexcept;
  ~Decoder();

  void describe(ByteView description);

  // Writes the piece's records, and the losses before them. Throws Error if it is damaged.
  void decode(const Piece& piece, Sink& sink);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lookback
