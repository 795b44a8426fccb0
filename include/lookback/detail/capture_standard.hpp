// Captures the standard library's types that are no plain number, text or array. As in capture.hpp,
// each is known by its shape, and so are other libraries' likes of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lookback/detail/capture.hpp>
#include <lookback/detail/gather.hpp>

namespace lookback {
namespace detail {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T>
using AsAtomic = decltype(T::is_always_lock_free, any<const T&>().load());
template <class T>
using AsPath = decltype(T::preferred_separator, any<const T&>().native());
template <class T>
using AsTimePoint = decltype(any<const T&>().time_since_epoch());
template <class T>
using AsErrorCode = decltype(any<const T&>().category().name(), any<const T&>().value());
template <class T>
using AsBitReference = decltype(any<T&>().flip(), static_cast<bool>(any<const T&>()));
template <class T>
using AsReference = decltype(static_cast<typename T::type&>(any<const T&>().get()));
template <class T>
using AsPair = decltype(any<const T&>().first, sizeof(typename T::second_type));
template <class T>
using AsComplex = decltype(any<const T&>().real(), any<const T&>().imag());

// A thread's id has no public member to know it by.
template <class T>
constexpr bool is_thread_id() {
  const char* const name = __PRETTY_FUNCTION__;
  const auto has = [name](const char* words) {
    for (const char* start = name; *start != '\0'; ++start) {
      std::size_t same = 0;
      while (words[same] != '\0' && words[same] == start[same]) ++same;
      if (words[same] == '\0') return true;
    }
    return false;
  };
  return sizeof(T) == 8 && has("T = std::") && (has("::thread::id]") || has("::__thread_id]"));
}

struct ErrorKeys;
struct PairKeys;
struct ComplexKeys;

template <class Keys, class... Members>
LOOKBACK_DETAIL_INLINE auto structure(const Members&... members) {
  using Values = Group<decltype(detail::capture(members))...>;
  return Structure<Keys, Values>{detail::group(detail::capture(members)...)};
}

template <class Element, class Range>
LOOKBACK_DETAIL_INLINE auto capture_list(const Range& range) {
  if constexpr (kIsNumber<Element>) {
    return Gathered<Numbers<Element, Range>, LOOKBACK_TYPE_ARRAY, code_of<Element>(),
                    sizeof(Element)>{{&range}};
  } else {
    static_assert(std::is_same_v<decltype(detail::capture(any<const Element&>())), Text>,
                  "Lookback: an array or range can only hold numbers or text");
    return Gathered<Texts<Range>>{{&range}};
  }
}

template <class T>
LOOKBACK_DETAIL_INLINE auto capture_optional(const T& value) {
  using Usual = decltype(detail::capture(*value));
  if constexpr (std::is_same_v<Usual, Text>) {
    return value.has_value() ? detail::capture(*value) : Text{nullptr, 0};
  } else {
    static_assert(Usual::type().code != LOOKBACK_DETAIL_STRUCT,
                  "Lookback: an optional value can't be a structure; record its members");
    return value.has_value() ? OrNull<Usual>{true, detail::capture(*value)} : OrNull<Usual>{};
  }
}

template <class T>
LOOKBACK_DETAIL_INLINE auto capture_standard(const T& value) {
  if constexpr (std::is_same_v<T, Int128> || std::is_same_v<T, Uint128>) {
    return OrDigits<LongInteger<T, Uint128>>{{{value}}};
  } else if constexpr (std::is_floating_point_v<T>) {
    return OrDigits<LongReal<T>>{{{value}}};
  } else if constexpr (std::is_pointer_v<T>) {
    return detail::capture_characters<true>(value, SIZE_MAX);
  } else if constexpr (kHas<Element, T>) {
    if constexpr (kIsCharacter<Element<T>>) {
      return detail::capture_characters<false>(value.data(),
                                               static_cast<std::size_t>(value.size()));
    } else {
      return detail::capture_list<Element<T>>(value);
    }
  } else if constexpr (kHas<AsAtomic, T>) {
    static_assert(std::is_scalar_v<AsAtomic<T>> || kHas<Period, AsAtomic<T>> ||
                      kHas<AsTimePoint, AsAtomic<T>>,
                  "Lookback: load this atomic's value yourself");
    return detail::capture(value.load());
  } else if constexpr (kHas<AsOptional, T>) {
    return detail::capture_optional(value);
  } else if constexpr (kHas<AsPath, T>) {
    return detail::capture(value.native());
  } else if constexpr (kHas<AsTimePoint, T>) {
    return detail::capture(value.time_since_epoch());
  } else if constexpr (kHas<AsErrorCode, T>) {
    return detail::structure<ErrorKeys>(value.category().name(), value.value());
  } else if constexpr (kHas<AsBitReference, T>) {
    return Scalar<bool>{static_cast<bool>(value)};
  } else if constexpr (kHas<AsSmartPointer, T>) {
    return detail::capture(static_cast<const volatile void*>(value.get()));
  } else if constexpr (kHas<AsReference, T>) {
    return detail::capture(value.get());
  } else if constexpr (kHas<AsPair, T>) {
    return detail::structure<PairKeys>(value.first, value.second);
  } else if constexpr (kHas<AsComplex, T>) {
    return detail::structure<ComplexKeys>(value.real(), value.imag());
  } else if constexpr (kHas<AsList, T>) {
    return detail::capture_list<typename T::value_type>(value);
  } else if constexpr (is_thread_id<T>()) {
    return Scalar<std::uint64_t>{__builtin_bit_cast(std::uint64_t, value)};
  } else {
    static_assert(kHas<UserValue, T>,
                  "Lookback can't record this type: specialise lookback::Traits for it");
    return Scalar<bool>{false};
  }
}

template <class Element, std::size_t kCount>
LOOKBACK_DETAIL_INLINE auto capture_array(const Element (&array)[kCount]) {
  using Bare = std::remove_cv_t<Element>;
  if constexpr (std::is_same_v<Element, char>) {
    const void* const end = __builtin_memchr(array, 0, kCount);  // it may be full
    return Text{array, end != nullptr
                           ? static_cast<std::size_t>(static_cast<const char*>(end) - array)
                           : kCount};
  } else if constexpr (kIsPlainElement<Bare> && !std::is_volatile_v<Element>) {
    return detail::capture_range(&array[0], kCount);
  } else if constexpr (kIsCharacter<Bare> || std::is_same_v<Bare, char>) {
    return detail::capture_characters<true>(&array[0], kCount);
  } else {
    return detail::capture_list<Bare>(array);
  }
}

}  // namespace detail

// NOLINTBEGIN(readability-identifier-naming)
template <>
struct Traits<detail::ErrorKeys> {
  static constexpr const char* keys[] = {"category", "value"};
};
template <>
struct Traits<detail::PairKeys> {
  static constexpr const char* keys[] = {"first", "second"};
};
template <>
struct Traits<detail::ComplexKeys> {
  static constexpr const char* keys[] = {"real", "imag"};
};
// NOLINTEND(readability-identifier-naming)

}  // namespace lookback
