// Traces that are damaged or unfinished, and folders that are in use.
#include <sys/resource.h>

#include <csignal>

#include <fmt/format.h>

#include "ctf/fixture.hpp"
#include "ctf/layout.hpp"
#include "ctf/rotation.hpp"
#include "model/payload.hpp"

namespace lookback::samples {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::ThrowsMessage;

constexpr std::size_t kPerPacket = 3;

class Damage : public Trace {
 protected:
  struct Outcome {
    Samples read;
    std::vector<std::string> damage;
  };

  // Three thread packets and a mixed one.
  void write_small_trace() {
    written_ = ticks(3 * kPerPacket);
    written_.push_back(
        event("note", Payload().text("t", "x").array<int>("a", {1})).at(kMorning * 2));
    write(written_, {}, kPerPacket);
  }

  [[nodiscard]] Outcome outcome() const {
    const auto source = ctf::open_trace(folder_);
    Samples all = read_all(*source);
    return {std::move(all), source->damage()};
  }

  // The damage is reported, and what is read was written, in that order.
  [[nodiscard]] testing::AssertionResult is_reported(std::size_t most_lost) const {
    const Outcome found = outcome();
    if (found.damage.empty()) return testing::AssertionFailure() << "no damage is reported";
    auto next = written_.begin();
    for (const Sample& sample : found.read) {
      next = std::find(next, written_.end(), sample);
      if (next == written_.end()) return testing::AssertionFailure() << "a record is wrong";
      ++next;
    }
    if (found.read.size() + most_lost >= written_.size()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "only " << found.read.size() << " records are read";
  }

  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> all;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      if (entry.is_regular_file()) all.push_back(entry.path());
    }
    return all;
  }

  Samples written_;
};

TEST_F(Damage, AFlippedBitAnywhereIsReportedAndCostsOnePacketOrOneType) {
  write_small_trace();
  for (const fs::path& path : files()) {
    const std::string sound = contents_of(path);
    const bool is_stream = ctf::is_stream_file_name(path.filename().string());
    std::size_t most_lost = is_stream ? kPerPacket : 0;
    if (path == folder_ / ctf::kClassesFile) most_lost = written_.size();
    // Every bit of the streams; of the text files, one bit of every byte.
    for (std::size_t bit = 0; bit < 8 * sound.size(); bit += is_stream ? 1 : 7) {
      std::string flipped = sound;
      flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
      put_contents(path, flipped);
      ASSERT_TRUE(is_reported(most_lost)) << path << ", bit " << bit;
    }
    put_contents(path, sound);
  }
  EXPECT_EQ(read(), written_);
}

TEST_F(Damage, EveryCutAndEveryMissingFileIsReported) {
  write_small_trace();
  for (const fs::path& path : files()) {
    const std::string sound = contents_of(path);
    for (std::size_t size = sound.size(); size-- > 0;) {
      fs::resize_file(path, size);
      ASSERT_TRUE(is_reported(written_.size())) << path << ", size " << size;
    }
    fs::remove(path);
    EXPECT_TRUE(is_reported(written_.size())) << path;
    EXPECT_THAT(outcome().damage, testing::Contains(HasSubstr(path.string() + " is missing")));
    put_contents(path, sound);
  }
}

TEST_F(Damage, ReadingResumesAfterBytesAreRemovedOrInserted) {
  write_small_trace();
  const fs::path path = folder_ / "thread_0";
  const std::string sound = contents_of(path);
  put_contents(path, std::string(sound).erase(130, 9));
  EXPECT_TRUE(is_reported(kPerPacket));
  put_contents(path, std::string(sound).insert(130, 10'000, '\xc1'));
  EXPECT_TRUE(is_reported(kPerPacket));
  put_contents(path, sound + sound);
  EXPECT_TRUE(is_reported(0));
}

TEST_F(Damage, AStreamFileFromAnotherTraceIsNotRead) {
  write_small_trace();
  const std::string foreign = contents_of(folder_ / "thread_0");
  write_small_trace();
  put_contents(folder_ / "thread_0", foreign);
  EXPECT_THAT(outcome().read, SizeIs(1));
  EXPECT_THAT(outcome().damage, SizeIs(1));
}

TEST_F(Damage, AMalformedPacketWithTheRightChecksumsYieldsOnlyValidPayloads) {
  write_small_trace();
  const fs::path path = folder_ / "mixed_0";
  const std::string sound = contents_of(path);
  constexpr std::size_t kHeadAt = sizeof(ctf::PacketHead);  // after the empty packet
  constexpr std::size_t kBodyAt = 2 * sizeof(ctf::PacketHead);
  for (std::size_t at = kBodyAt; at < sound.size(); ++at) {
    for (const char byte : {'\0', '\x01', '\xf4', '\xff'}) {
      std::string changed = sound;
      changed[at] = byte;
      auto head = base::load<ctf::PacketHead>(&changed[kHeadAt]);
      head.body_checksum = ctf::checksum(base::bytes_of(changed).subspan(kBodyAt));
      head.head_checksum = ctf::head_checksum_of(head);
      std::memcpy(&changed[kHeadAt], &head, sizeof head);
      put_contents(path, changed);
      for (const Sample& sample : outcome().read) {
        const auto check = model::check_payload(sample.type->fields, sample.record().fields);
        ASSERT_TRUE(check && check->size == sample.fields.size()) << at;
      }
    }
  }
}

TEST_F(Damage, AKilledWritersTraceReadsToItsLastWholePacketAndIsNotDamaged) {
  const Samples samples = ticks(4 * kPerPacket);
  const auto write_and_die = [&] {
    ctf::TraceWriter writer(folder_);
    write_to(writer, samples, kPerPacket);
    writer.write(tick(samples.size()).record());
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::unfinished);
  EXPECT_THAT(babeltrace_lines(), SizeIs(samples.size()));

  const fs::path path = folder_ / "thread_0";
  const std::size_t packet_size = fs::file_size(path) / 4;
  for (std::size_t size = fs::file_size(path); size-- > 0;) {
    fs::resize_file(path, size);
    ASSERT_EQ(read(), ticks(size / packet_size * kPerPacket)) << size;
  }
}

TEST_F(Damage, AFullDiskThrowsAndLeavesATraceThatBothReadersRead) {
  const auto fill_the_disk = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{.rlim_cur = 100'000, .rlim_max = 100'000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    ctf::TraceWriter writer(folder_);
    const auto names_the_cause = ThrowsMessage<Error>(HasSubstr("thread_0: File too large"));
    const bool refused =
        testing::Value([&] { write_to(writer, ticks(20'000)); }, names_the_cause) &&
        testing::Value([&] { writer.finish(); }, names_the_cause);
    std::_Exit(refused ? 0 : 1);
  };
  EXPECT_EXIT(fill_the_disk(), testing::ExitedWithCode(0), "");

  const Samples kept = read();
  EXPECT_GT(kept.size(), 3000U);
  EXPECT_TRUE(kept == ticks(kept.size()));
  EXPECT_THAT(babeltrace_lines(), SizeIs(kept.size()));
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::unfinished);
}

TEST_F(Damage, ANewerFormatIsRefusedByName) {
  write_small_trace();
  const std::string json = R"({"version":2})";
  put_contents(folder_ / ctf::kClassesFile,
               fmt::format("{:016x} {}\n", ctf::checksum(base::bytes_of(json)), json));
  EXPECT_THAT(
      [&] { ctf::open_trace(folder_); },
      ThrowsMessage<Error>(HasSubstr("has trace format 2, and this Lookback reads up to 1")));
}

using Folder = Trace;

TEST_F(Folder, IsCreatedWithItsParentsAndIsPrivate) {
  folder_ = scratch_ / "a" / "b" / "";
  write({tick(0), loss(kMorning, kMorning + 1, 1)});
  const auto shared = fs::perms::group_all | fs::perms::others_all;
  EXPECT_EQ(fs::status(folder_).permissions() & shared, fs::perms::none);
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
    EXPECT_EQ(entry.status().permissions() & shared, fs::perms::none) << entry;
  }
}

TEST_F(Folder, ThatHoldsNoTraceIsNotOpened) {
  EXPECT_FALSE(ctf::is_trace(folder_));
  EXPECT_FALSE(ctf::is_trace(scratch_ / "absent"));
  EXPECT_THAT([&] { ctf::open_trace(folder_); },
              ThrowsMessage<Error>(HasSubstr("is not a Lookback trace")));
}

TEST_F(Folder, ThatHoldsAnythingIsRefusedWithoutForce) {
  write(ticks(2));
  EXPECT_THAT([&] { ctf::prepare_output(folder_, false); },
              ThrowsMessage<Error>(HasSubstr("--force")));
  EXPECT_THROW(ctf::TraceWriter{folder_}, Error);
  EXPECT_THROW(ctf::prepare_output(folder_ / "metadata", true), Error);
  EXPECT_EQ(read(), ticks(2));
}

TEST_F(Folder, ForceRemovesOnlyLookbacksOwnFiles) {
  {
    ctf::RotatingWriter writer(folder_, {.size = 50});
    write_to(writer, ticks(10));
  }
  put_contents(folder_ / "notes", "mine");
  write(ticks(2));
  EXPECT_THAT(ctf::names_in(folder_), ElementsAre("lookback", "metadata", "notes", "thread_0"));
  put_contents(folder_ / "lookback" / "notes", "mine too");
  write(ticks(3));
  EXPECT_EQ(read(), ticks(3));
  EXPECT_EQ(contents_of(folder_ / "notes"), "mine");
  EXPECT_EQ(contents_of(folder_ / "lookback" / "notes"), "mine too");
}

TEST_F(Folder, ForceLeavesAnotherToolsTraceAlone) {
  put_contents(folder_ / "metadata", "/* CTF 1.8 */");
  EXPECT_THAT([&] { ctf::prepare_output(folder_, true); },
              ThrowsMessage<Error>(HasSubstr("not part of a Lookback trace")));
  EXPECT_EQ(contents_of(folder_ / "metadata"), "/* CTF 1.8 */");
}

TEST_F(Folder, OfALiveWriterIsReadableButNeverReplaced) {
  ctf::TraceWriter writer(folder_);
  write_to(writer, ticks(4), 4);
  EXPECT_THAT([&] { ctf::prepare_output(folder_, true); },
              ThrowsMessage<Error>(HasSubstr("in use")));
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::being_written);
  EXPECT_EQ(read(), ticks(4));

  writer.finish();
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::finished);
  ctf::prepare_output(folder_, true);
  EXPECT_THAT(ctf::names_in(folder_), IsEmpty());
}

}  // namespace
}  // namespace lookback::samples
