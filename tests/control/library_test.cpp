// <lookback/reader.hpp>.
#include <poll.h>

#include <lookback/reader.hpp>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

using namespace std::chrono_literals;

std::uint64_t n_of(const Record* record) {
  if (record == nullptr) throw std::runtime_error("no record came");
  return fields_of(*record).find("n").value().as_unsigned();
}

bool is_readable(int descriptor, std::chrono::milliseconds patience) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(patience.count())) == 1;
}

using Readers = Live;

TEST_F(Readers, IterateTypedRecordsOfAProcessABufferFileAndATrace) {
  launch();
  tell("queries 4");
  control("snapshot", {"-o", "trace"});
  for (const std::string& source :
       {pid(), buffer_files().at(0).string(), (work_folder() / "trace").string()}) {
    std::vector<std::string> seen;
    for (const Record& record : Reader::open(source, {.filter = "rows >= 2"})) {
      seen.push_back(record.type->name + " " +
                     std::string(fields_of(record).find("table").value().as_text()) + " " +
                     std::string(context_of(record).find("tenant").value().as_text()));
    }
    EXPECT_THAT(seen, ElementsAre("db.query users acme", "db.query orders acme")) << source;
  }
  EXPECT_THROW(Reader::open("no such source"), Error);
  EXPECT_THROW(Reader::open(pid(), {.filter = "rows >"}), UsageError);
}

TEST_F(Readers, ReadWithoutWaitingForATimeOrUntilARecordComes) {
  launch();
  Reader reader = Reader::follow(pid());
  EXPECT_EQ(reader.next(0s), nullptr);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(reader.next(20ms), nullptr);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  EXPECT_FALSE(reader.at_end());
  service().write_line("ticks 1");
  EXPECT_EQ(n_of(reader.next()), 0U);
  service().close_input();
  EXPECT_EQ(reader.next(), nullptr);
  EXPECT_TRUE(reader.at_end());
}

TEST_F(Readers, TakeNoMoreThanTheBatchLimit) {
  launch();
  tell("ticks 25");
  Reader reader = Reader::follow(pid());
  std::uint64_t expected = 0;
  const auto visit = [&](const Record& record) { EXPECT_EQ(n_of(&record), expected++); };
  for (const std::size_t batch : {10U, 10U, 5U, 0U}) EXPECT_EQ(reader.read(10, visit, 0s), batch);
}

TEST_F(Readers, DescriptorIsReadableOnlyWithRecordsOrAtTheEnd) {
  launch();
  Reader reader = Reader::follow(pid());
  const int descriptor = reader.descriptor();
  for (std::uint64_t n = 0; n < 3; ++n) {
    EXPECT_TRUE(
        wait_until([&] { return reader.next(0s) == nullptr && !is_readable(descriptor, 0ms); }));
    tell("ticks 1");
    ASSERT_TRUE(is_readable(descriptor, kPatience));
    EXPECT_EQ(n_of(reader.next(0s)), n);
  }
  EXPECT_EQ(reader.next(0s), nullptr);
  service().kill();
  while (!reader.at_end()) {
    ASSERT_TRUE(is_readable(descriptor, kPatience));
    EXPECT_EQ(reader.next(0s), nullptr);
  }
}

TEST_F(Readers, SeekBackAndForthToACursor) {
  launch();
  tell("ticks 5000");
  control("snapshot", {"-o", "trace"});
  std::vector<Reader> readers;
  readers.push_back(Reader::follow(pid()));
  readers.push_back(Reader::open((work_folder() / "trace").string()));
  for (Reader& reader : readers) {
    std::vector<std::string> cursors{reader.cursor()};
    while (reader.next(0s) != nullptr) cursors.push_back(reader.cursor());
    for (const std::size_t n : {4321U, 0U, 17U, 4999U}) {
      reader.seek(cursors.at(n));
      EXPECT_EQ(n_of(reader.next(0s)), n);
    }
  }
}

class Consumers : public Live {
 protected:
  // Sends a piece through bytes of its own, as a transport would.
  void forward(Consumer& consumer, Piece piece) {
    const std::vector<std::byte> sent(piece.bytes.begin(), piece.bytes.end());
    piece.bytes = sent;
    decoder_.describe(consumer.description());
    decoder_.decode(piece, *trace_);
  }

  void forward_all(Consumer& consumer, Consumer::Take take) {
    while (const std::optional<Piece> piece = consumer.get(take)) {
      forward(consumer, *piece);
      EXPECT_TRUE(consumer.put());
    }
  }

  Records received() {
    trace_->flush();
    return print("trace");
  }

 private:
  Decoder decoder_;
  std::unique_ptr<Sink> trace_ = create_trace(work_folder() / "trace");
};

TEST_F(Consumers, CarryEveryRecordThroughASmallRingThatBlocks) {
  launch({{"LOOKBACK_SIZE", "32k"}});
  Consumer consumer(pid(), Consumer::WhenFull::block);
  service().write_line("ticks 10000");
  service().close_input();
  while (!consumer.at_end()) {
    consumer.wait(kPatience);
    forward_all(consumer, Consumer::Take::whole);
  }
  const Records records = received();
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(Totals(records).read, 10'000U);
  EXPECT_EQ(Totals(records).lost, 0U);
}

TEST_F(Consumers, TakeASubBufferThatIsBeingFilledOnlyIfAsked) {
  launch();
  Consumer consumer(pid());
  tell("ticks 3");
  forward_all(consumer, Consumer::Take::whole);
  EXPECT_THAT(received(), IsEmpty());
  forward_all(consumer, Consumer::Take::partial);
  tell("ticks 2");
  forward_all(consumer, Consumer::Take::partial);
  EXPECT_EQ(fields(received(), "n"), Json({0, 1, 2, 3, 4}));
}

TEST_F(Consumers, LearnThatASubBufferWasOverwrittenMeanwhile) {
  launch({{"LOOKBACK_SIZE", "32k"}});
  Consumer consumer(pid(), Consumer::WhenFull::overwrite);
  tell("ticks 300");
  const Piece held = consumer.get().value();
  EXPECT_THROW((void)consumer.get(), UsageError);
  tell("ticks 9700");
  forward(consumer, held);
  EXPECT_FALSE(consumer.put());
  forward_all(consumer, Consumer::Take::partial);
  forward_all(consumer, Consumer::Take::partial);
  const Records records = received();
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(Totals(records).written(), 10'000U);
}

TEST_F(Consumers, AreExclusiveUntilDestroyed) {
  launch();
  std::optional<Consumer> first(std::in_place, pid());
  EXPECT_THROW(Consumer{pid()}, Error);
  first.reset();
  EXPECT_NO_THROW(Consumer{pid()});
}

}  // namespace
}  // namespace lookback::testing
