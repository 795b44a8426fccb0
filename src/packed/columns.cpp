#include "packed/columns.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include <lookback/value.hpp>

#include "base/vectors.hpp"

namespace lookback::packed {
namespace {

enum class Coding : std::uint8_t { above_least, differences };

// A few hundred of them tell as well as all.
Coding best_coding(std::span<const std::uint64_t> numbers, std::uint64_t least) {
  const std::size_t step = numbers.size() / 256 + 1;
  std::int64_t saved_bits = 0;
  for (std::size_t at = 1; at < numbers.size(); at += step) {
    saved_bits += static_cast<std::int64_t>(std::bit_width(numbers[at] - least)) -
                  static_cast<std::int64_t>(std::bit_width(fold(numbers[at] - numbers[at - 1])));
  }
  // Values from a small set look no wider than their differences, and compress far better.
  return saved_bits * static_cast<std::int64_t>(step) > std::ssize(numbers) ? Coding::differences
                                                                            : Coding::above_least;
}

struct Bounds {
  std::int64_t least;
  std::int64_t most;
};

LOOKBACK_WIDEST_VECTORS Bounds bounds_of(std::span<const std::uint64_t> numbers) {
  std::int64_t least = INT64_MAX;
  std::int64_t most = INT64_MIN;
  for (const std::uint64_t number : numbers) {
    least = std::min(least, static_cast<std::int64_t>(number));
    most = std::max(most, static_cast<std::int64_t>(number));
  }
  return {least, most};
}

LOOKBACK_WIDEST_VECTORS std::uint64_t bits_of_differences(std::span<const std::uint64_t> numbers) {
  std::uint64_t bits = 0;
  for (std::size_t at = 1; at < numbers.size(); ++at) bits |= fold(numbers[at] - numbers[at - 1]);
  return bits;
}

LOOKBACK_WIDEST_VECTORS void put_plane(std::byte* __restrict out,
                                       std::span<const std::uint64_t> numbers, Coding coding,
                                       std::uint64_t start, std::size_t shift) {
  if (coding == Coding::above_least) {
    for (std::size_t at = 0; at < numbers.size(); ++at)
      out[at] = static_cast<std::byte>((numbers[at] - start) >> shift);
    return;
  }
  out[0] = {};
  for (std::size_t at = 1; at < numbers.size(); ++at)
    out[at] = static_cast<std::byte>(fold(numbers[at] - numbers[at - 1]) >> shift);
}

LOOKBACK_WIDEST_VECTORS void join_planes(const std::byte* __restrict bytes, std::size_t planes,
                                         std::uint64_t start, std::span<std::uint64_t> numbers) {
  if (planes == 0) return std::fill(numbers.begin(), numbers.end(), start);
  for (std::size_t at = 0; at < numbers.size(); ++at)
    numbers[at] = start + std::to_integer<std::uint64_t>(bytes[at]);
  for (std::size_t plane = 1; plane < planes; ++plane) {
    bytes += numbers.size();
    for (std::size_t at = 0; at < numbers.size(); ++at)
      numbers[at] += std::to_integer<std::uint64_t>(bytes[at]) << (8 * plane);
  }
}

}  // namespace

void put_numbers(Body& body, std::span<const std::uint64_t> numbers) {
  if (numbers.empty()) return;
  const auto [least, most] = bounds_of(numbers);
  auto start = static_cast<std::uint64_t>(least);
  std::uint64_t used_bits = static_cast<std::uint64_t>(most) - start;
  const Coding coding = best_coding(numbers, start);
  if (coding == Coding::differences) {
    start = numbers.front();
    used_bits = bits_of_differences(numbers);
  }
  const auto planes = static_cast<std::size_t>((std::bit_width(used_bits) + 7) / 8);
  put_number(body.bytes, planes << 1 | static_cast<std::size_t>(coding));
  put_number(body.bytes, fold(start));
  for (std::size_t plane = 0; plane < planes; ++plane) {
    body.mark();
    std::byte* const out = body.bytes.room(numbers.size());
    put_plane(out, numbers, coding, start, 8 * plane);
    body.bytes.commit(out + numbers.size());
  }
}

void take_numbers(Unread& in, std::span<std::uint64_t> numbers) {
  if (numbers.empty()) return;
  const std::uint64_t form = in.number(sizeof(std::uint64_t) << 1 | 1);
  std::uint64_t start = unfold(in.number());
  const bool has_differences = (form & 1) != 0;
  const std::size_t planes = form >> 1;
  join_planes(in.bytes(planes * numbers.size()).data(), planes, has_differences ? 0 : start,
              numbers);
  if (!has_differences) return;
  for (std::uint64_t& number : numbers) number = start += unfold(number);
}

// A choice of 0 is the next new text, and any other counts the new ones from 1.
void put_texts(Body& body, std::span<const ByteView> texts) {
  std::unordered_map<std::string_view, std::uint64_t> known;
  std::vector<std::uint64_t> choices;
  std::vector<std::uint64_t> length_words;
  std::vector<ByteView> fresh;
  choices.reserve(texts.size());
  for (const ByteView text : texts) {
    const auto [entry, is_new] = known.try_emplace(base::text_of(text), known.size() + 1);
    choices.push_back(is_new ? 0 : entry->second);
    if (!is_new) continue;
    length_words.push_back(base::load<std::uint32_t>(text.data()));
    fresh.push_back(text.subspan(sizeof(std::uint32_t)));
  }
  put_numbers(body, choices);
  put_numbers(body, length_words);
  body.mark();
  for (const ByteView bytes : fresh) body.bytes.append(bytes);
}

std::vector<StoredText> take_texts(Unread& in, std::size_t count) {
  std::vector<std::uint64_t> choices(count);
  take_numbers(in, choices);
  std::vector<std::uint64_t> length_words(
      static_cast<std::size_t>(std::ranges::count(choices, 0U)));
  take_numbers(in, length_words);
  std::vector<StoredText> known;
  std::vector<StoredText> texts;
  texts.reserve(count);
  for (const std::uint64_t choice : choices) {
    if (choice == 0) {
      const auto word = static_cast<std::uint32_t>(length_words[known.size()]);
      known.push_back({word, in.bytes(word & kLengthMask).data()});
    }
    require(choice <= known.size());
    texts.push_back(choice == 0 ? known.back() : known[choice - 1]);
  }
  return texts;
}

void add_leaves(const std::vector<Field>& fields, std::vector<Leaf>& leaves) {
  for (const Field& field : fields) {
    if (field.shape == Shape::structure) {
      add_leaves(field.members, leaves);
    } else {
      leaves.push_back({has_length_word(field.shape) ? std::uint8_t{0} : field.size,
                        field.shape == Shape::signed_int});
    }
  }
}

}  // namespace lookback::packed
