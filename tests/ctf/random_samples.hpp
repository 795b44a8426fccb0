// Records of every shape, from a seed.
#pragma once

#include <array>
#include <bit>
#include <random>

#include "model/samples.hpp"

namespace lookback::samples {

class RandomSamples {
 public:
  explicit RandomSamples(unsigned seed) : random_(seed) {}

  // Up to 100 writers, in runs, with gaps in seq, ties, losses and time that runs backwards.
  Samples stream(std::size_t count) {
    std::vector<Sample> writers(1 + below(100));
    for (Sample& writer : writers) {
      const auto tid = static_cast<std::uint32_t>(&writer - writers.data()) * 128;
      writer.origin = {tid % 3, tid, text(), text(), text()};
      writer.seq = 0;
    }
    Samples samples;
    while (samples.size() < count) {
      Sample& writer = writers[below(writers.size())];
      if (below(20) == 0) writer.origin.thread = text();
      const Sample shape = any_record();
      for (std::size_t run = 1 + below(12); run > 0; --run) {
        Sample& added = samples.emplace_back(below(40) == 0 ? loss(0, kMorning * 2, 3) : shape);
        writer.time += time_step();
        writer.seq = writer.seq.value() + (below(15) == 0 ? 5 : 1);
        added = added.at(writer.time, writer.seq);
        added.origin = writer.origin;
      }
    }
    return samples;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::int64_t time_step() {
    static constexpr std::array<std::int64_t, 6> kRare{
        0, -700, (1L << 32) - 1, 1L << 32, (1L << 32) + 1, 86'400'000'000'000};
    return below(8) == 0 ? kRare[below(kRare.size())] : static_cast<std::int64_t>(below(1000));
  }

  std::string text() {
    static const std::vector<std::string> parts{"struct",   "a b",
                                                "a_b",      "größe",
                                                "\"",       "\\",
                                                "\n",       std::string(1, '\0'),
                                                "\xff",     "\xf4",
                                                "\xe2\x82", "(null)",
                                                "\x1b",     "\U0010FE41",
                                                "Bool",     "_",
                                                "span",     "id",
                                                "_length",  "0",
                                                "*/",       "long and plain text"};
    std::string joined;
    for (std::size_t count = below(4); count > 0; --count) joined += parts[below(parts.size())];
    return joined;
  }

  void add_value(Payload& payload, int depth) {
    const std::uint32_t cut = below(10) == 0 ? kLengthCut : 0;
    const std::string key = text();
    const std::uint64_t bits = random_();
    switch (below(depth < 3 ? 11 : 10)) {
      case 0:
        return void(payload.number(key, static_cast<std::int16_t>(bits)));
      case 1:
        return void(payload.number(key, bits));
      case 2:
        return void(payload.number(key, std::bit_cast<double>(bits)));
      case 3:
        return void(payload.number(key, bits % 2 == 0).pointer(text(), bits));
      case 4:
        return void(payload.enumeration(key, static_cast<std::int8_t>(bits % 4),
                                        {{text(), 1}, {text(), 1}, {text(), -1}, {text(), 999}}));
      case 5:
        return void(payload.null(key));
      case 6:
        cut_ |= cut;
        return void(payload.blob(key, text(), cut));
      case 7:
        cut_ |= cut;
        return void(payload.array(key, std::vector<float>(below(4), 1.5F), cut));
      case 10:
        return void(payload.structure(key, values(depth + 1)));
      default:
        cut_ |= cut;
        return void(payload.text(key, text(), cut));
    }
  }

  Payload values(int depth = 0) {
    Payload payload;
    for (std::size_t count = below(4); count > 0; --count) add_value(payload, depth);
    return payload;
  }

  Sample any_record() {
    static constexpr std::array kKinds{Kind::event, Kind::begin, Kind::end, Kind::log};
    EventType type{.name = text(), .kind = kKinds[below(4)], .level = static_cast<Level>(below(5))};
    if (type.kind == Kind::log) {
      type.syntax = Syntax::braces;
      type.format = text();
      type.file = text();
    } else if (type.kind != Kind::event) {
      type.pairing = below(2) == 0 ? Pairing::thread : Pairing::id;
    }
    cut_ = 0;
    const Payload context = below(3) == 0 ? values() : Payload();
    Sample sample = sample_of(type, values(), context);
    sample.truncated = cut_ != 0;
    if (type.pairing != Pairing::none) {
      sample.span = random_() >> (type.pairing == Pairing::thread ? 32 : 0);
    }
    return sample;
  }

  std::mt19937_64 random_;
  std::uint32_t cut_ = 0;
};

}  // namespace lookback::samples
