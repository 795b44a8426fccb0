#include "stage.hpp"

#include <cstdlib>
#include <iterator>
#include <sstream>

#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "buffer/history.hpp"
#include "pattern.hpp"

namespace lookback::testing {
namespace {

Arguments command_for(Machine machine) {
  if (machine == Machine::native) return {LOOKBACK_PUPPET};
  return {LOOKBACK_QEMU, LOOKBACK_PUPPET_AARCH64};
}

class LedgerSink final : public Sink {
 public:
  explicit LedgerSink(Ledger& ledger) : ledger_(ledger) {}
  void write(const Record& record) override { ledger_.write(record); }
  void flush() override {}
  void finish() override {}

 private:
  Ledger& ledger_;
};

}  // namespace

Points points_in_sources() {
  constexpr std::string_view kStart = "LOOKBACK_TEST_POINT(\"";
  Points points;
  for (const char* folder : {LOOKBACK_SOURCES "/src", LOOKBACK_SOURCES "/include"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const std::string text = entry.is_regular_file() ? read_file(entry.path()) : "";
      for (std::size_t at = 0; (at = text.find(kStart, at)) != std::string::npos;) {
        at += kStart.size();
        points.insert(text.substr(at, text.find('"', at) - at));
      }
    }
  }
  return points;
}

void Ledger::write(const Record& record) {
  if (record.type->kind == Kind::lost) {
    const Loss loss = loss_of(record);
    lost += loss.count;
    lost_by_cause[std::string(loss.cause)] += loss.count;
    return;
  }
  if (record.type->name != "record") return;
  const Values fields = fields_of(record);
  const auto writer = static_cast<std::uint32_t>(fields.find("writer")->as_unsigned());
  const auto number = static_cast<std::uint32_t>(fields.find("number")->as_unsigned());
  const std::string_view text = fields.find("text")->as_text();
  const std::string which = "record " + std::to_string(number) + " of " + std::to_string(writer);
  if (text != pattern(writer, number, text.size())) throw std::runtime_error(which + " is wrong");
  if (!records.try_emplace({writer, number}, record.seq).second) {
    throw std::runtime_error(which + " came twice");
  }
}

void Ledger::take_from(Reader& reader) {
  while (const Record* record = reader.next(Duration(0))) write(*record);
}

void Ledger::take_all_from(Reader& reader) {
  for (const Record& record : reader) write(record);
  for (const std::string& damage : reader.damage()) throw std::runtime_error(damage);
}

std::uint64_t Ledger::lost_to(const std::string& cause) const {
  const auto found = lost_by_cause.find(cause);
  return found != lost_by_cause.end() ? found->second : 0;
}

void Drain::run(Consumer::Take take) {
  while (const std::optional<Piece> piece = consumer.get(take)) {
    if (const ByteView description = consumer.description(); description.size() != described_) {
      decoder_.describe(description);
      described_ = description.size();
    }
    LedgerSink sink(ledger);
    decoder_.decode(*piece, sink);
    consumer.put();
  }
}

std::optional<std::string> obstacle_to(Machine machine) {
  if (machine == Machine::native || !command_for(machine).back().empty()) return std::nullopt;
  if (RING_IS_SANITIZED) return "the cross compiler has no sanitizers";
  return "missing package: g++-aarch64-linux-gnu or qemu-user, when CMake runs";
}

Stage::Stage(const std::string& settings, Machine machine)
    : child(command_for(machine), {{"LOOKBACK_DIR", folder_.path()},
                                   {"LOOKBACK_KEEP", "always"},
                                   {"LOOKBACK_CLOCK", "counter"},
                                   {"LOOKBACK_CHANNELS", "default: sub-buffer=4k " + settings}}) {
  setenv("LOOKBACK_DIR", folder_.path().c_str(), 1);
}

bool Stage::tell(const std::string& command) {
  send(command);
  return await_answer();
}

bool Stage::await_answer() {
  std::istringstream answer(child.read_line());
  ++answers_;
  std::string outcome;
  answer >> outcome >> returned_;
  words_ = {std::istream_iterator<std::string>(answer), {}};
  return outcome == "done";
}

bool Stage::has_answered() const {
  return static_cast<std::size_t>(std::ranges::count(child.out(), '\n')) > answers_;
}

Points Stage::reached() {
  tell("reached");
  return words_;
}

Ledger Stage::read() const {
  Reader reader = Reader::open(source());
  Ledger ledger;
  ledger.take_all_from(reader);
  return ledger;
}

std::shared_ptr<buffer::Buffer> Stage::buffer() const {
  return buffer::find_process(source(), buffer::Access::write, buffer::Wanted::running).back();
}

void Stage::resize(std::uint32_t sub_buffers) const {
  buffer::Control(*buffer()).resize(0, sub_buffers * 4 * ring::kKiB);
}

void Stage::clear() const {
  const auto opened = buffer();
  buffer::Control(*opened).clear(
      buffer::History({opened}).end_positions(0, buffer::AtUnfinished::pass));
}

void Stage::finish() {
  const Outcome outcome = child.finish();
  if (outcome.status != 0) throw std::runtime_error("the puppet failed: " + outcome.err);
}

}  // namespace lookback::testing
