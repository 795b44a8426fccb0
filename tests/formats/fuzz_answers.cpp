// The input is a command, a starting time, and then records: kind | writer | step in time | values.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include <lookback/detail/code.hpp>
#include <lookback/reader.hpp>

#include "base/descriptor.hpp"
#include "cli/verbs.hpp"
#include "fuzz.hpp"
#include "model/branches.hpp"
#include "model/builtin.hpp"
#include "model/samples.hpp"

namespace lookback::fuzz {
namespace {

using samples::Payload;

// @ is the trace.
constexpr std::array kCommandLines{
    "print @",
    "print @ --json --pair go,stop",
    "print @ --since=-1h --last 3 --filter duration>1ms",
    "stats @",
    "stats @ --json --by n",
    "explain @ job",
    "explain @ job --open",
    "explain @ request --json",
    "profile @ --span job --by line",
    "profile @ --view blocked",
    "profile @ --view live --diff @",
    "profile @ --view calls",
    "profile @ --callers f --callees f",
    "export @ -o - --format perfetto",
    "export @ -o - --format chrome",
    "export @ -o - --format csv",
    "export @ -o - --format pprof --view alloc",
    "report @ -o -",
    "print @ --min-call 1us",
    "stats @ --by thread --slowest 9",
    "profile @ --folded --span request",
    "stats @ --diff @ --json --fail-if *.p99>+1%,lost>0",
    "stats @ --diff @",
    "stats @ --every 1d --by n",
    "export @ -o - --format otlp",
    "export @ -o - --format otlp --filter duration>1ms",
    "sql @ SELECT*FROM(spans);SELECT*FROM(events);SELECT*FROM(waits);SELECT*FROM(samples)"};

class Choices {
 public:
  explicit Choices(ByteView input) : rest_(input) {}

  [[nodiscard]] bool are_left() const { return !rest_.empty(); }

  unsigned below(std::size_t end) {
    if (rest_.empty()) return 0;
    const auto byte = static_cast<unsigned>(std::exchange(rest_, rest_.subspan(1)).front());
    return static_cast<unsigned>(byte % end);
  }

  template <class T, std::size_t kSize>
  T one_of(const std::array<T, kSize>& all) {
    return all[below(kSize)];
  }

  // As a double, the last three are NaN, -0 and infinity.
  std::uint64_t number() {
    return one_of(std::array<std::uint64_t, 10>{0, 1, 2, 3, 1'000'000, 1ULL << 62, UINT64_MAX,
                                                INT64_MAX, 1ULL << 63, 0x7FFULL << 52});
  }

  const char* text() {
    return one_of(
        std::array{"", "mutex", "condition", "cpu-clock", "f", "running", "blocked", "preempted"});
  }

  const Stack* stack() {
    const Stack* stack = nullptr;
    for (unsigned frames = below(64); frames != 0; frames /= 4) {
      const Frame frame{.function = std::array{"", "f", "g", "main"}[frames % 4],
                        .file = "f.c",
                        .line = frames % 2,
                        .inlined = frames % 4 == 2};
      stack = &intern(Stack{&intern(frame), stack});
    }
    return stack;
  }

 private:
  ByteView rest_;
};

struct Odd {
  EventType type;
  Payload payload{};
};

Odd odd_record(Choices& choose) {
  const auto named = [](std::string_view name, Kind kind, Pairing pairing = Pairing::none) {
    return EventType{.name = std::string(name), .kind = kind, .pairing = pairing};
  };
  const auto of = [&](std::initializer_list<const char*> numbers,
                      std::initializer_list<const char*> texts = {}) {
    Payload payload;
    for (const char* key : numbers) payload.number(key, choose.number());
    for (const char* key : texts) payload.text(key, choose.text());
    return payload;
  };
  const unsigned kind = choose.below(26);
  const Kind edge = kind % 2 == 0 ? Kind::begin : Kind::end;
  switch (kind / 2) {
    case 0:
      return {named("job", edge, Pairing::thread), of({"n"})};
    case 1:
      return {named("request", edge, Pairing::id)};
    case 2: {
      EventType call = named(choose.text(), edge, Pairing::thread);
      call.file = detail::code::kCallsFolder;
      return {call, of({"depth"})};
    }
    case 3:
      return {named(model::kLockName, edge, Pairing::thread),
              edge == Kind::end
                  ? of({"result"})
                  : of({"lock", "holder_tid"}, {"wait", "lock_name", "holder_function"})};
    case 4:
      return {named(model::kSchedName, Kind::sched), of({"cpu"}, {"state"})};
    case 5:
      return {named(model::kSampleName, Kind::sample), of({"period", "cpu"}, {"on"})};
    case 6:
      return {named(edge == Kind::begin ? model::kAllocName : model::kFreeName, Kind::event),
              of({"address", "size", "weight", "followed"})};
    case 7:
      return {named("depth", Kind::counter),
              edge == Kind::begin
                  ? Payload().number("value", std::bit_cast<double>(choose.number()))
                  : Payload().number("value", std::bit_cast<std::int64_t>(choose.number()))};
    case 8:
      return {model::branch_type(),
              of({"from", "to"}).number("how", static_cast<std::uint8_t>(choose.below(16)))};
    case 9:
      return {named(choose.one_of(std::array<std::string_view, 5>{
                        model::kUnlockName, model::kExitName, model::kThrottledName, "go", "stop"}),
                    Kind::event),
              of({"lock"})};
    case 10:
      return {model::lost_type()};
    case 11:
      return {named("request.resume", edge, Pairing::thread), of({"resumed_id"})};
    default:
      return {choose.below(4) == 0 ? named(model::kTraceparentName, Kind::event)
                                   : named(model::kTraceName, edge, Pairing::thread),
              of({"parent_id"})};
  }
}

void write_odd_trace(Choices& choose, const std::filesystem::path& folder) {
  const auto trace = create_trace(folder, true);
  std::int64_t time =
      choose.one_of(std::array<std::int64_t, 4>{samples::kMorning, 0, -1, INT64_MIN});
  std::map<unsigned, std::uint64_t> counts;
  while (choose.are_left()) {
    Odd odd = odd_record(choose);
    const unsigned writer = choose.below(16);
    const Origin origin{1 + writer / 4 % 2, writer % 4, "server", "worker",
                        writer >= 8 ? std::string(model::kKernelChannel) : ""};
    const auto later = [&] {
      std::int64_t sum = 0;
      return __builtin_add_overflow(time, (1ULL << choose.below(64)) - 1, &sum) ? INT64_MAX : sum;
    };
    time = later();
    if (odd.type.kind == Kind::lost) {
      const Loss loss{choose.number(), Time(Duration(later())), "full"};
      trace->write(model::LossRecord(&origin, Time(Duration(time)), loss).record());
      continue;
    }
    const Stack* const stack = choose.stack();
    odd.type.fields = odd.payload.fields;
    odd.type.has_stack = stack != nullptr;
    trace->write({.type = &intern(odd.type),
                  .origin = &origin,
                  .time = Time(Duration(time)),
                  .seq = counts[writer]++,
                  .span = odd.type.pairing != Pairing::none ? choose.below(4) : 0,
                  .fields = base::bytes_of(odd.payload.bytes),
                  .stack = stack});
  }
  trace->finish();
}

class OutputDiscarded {
 public:
  OutputDiscarded() {
    dup2(base::Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDOUT_FILENO);
  }
  OutputDiscarded(const OutputDiscarded&) = delete;
  OutputDiscarded& operator=(const OutputDiscarded&) = delete;
  ~OutputDiscarded() { dup2(before_.get(), STDOUT_FILENO); }

 private:
  base::Descriptor before_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
};

}  // namespace

void answer_about_odd_records(ByteView input) {
  Choices choose(input);
  const std::filesystem::path folder = scratch_path("odd");
  std::vector<std::string> words;
  std::istringstream line(choose.one_of(kCommandLines));
  for (std::string word; line >> word;) words.push_back(word == "@" ? folder.string() : word);
  write_odd_trace(choose, folder);
  const OutputDiscarded quiet;
  int unused = 0;
  cli::dispatch(words, unused);
}

}  // namespace lookback::fuzz
