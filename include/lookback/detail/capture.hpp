// Turns a C++ value into what a record stores. Types are known by their shape, not their name, so
// that no heavy standard header is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lookback/detail/fast_path.h>

namespace lookback {

// Specialise it to record a type of your own, in one of three ways:
//
//   static auto value(const UserId& id) { return id.raw; }                // as another type
//
//   static constexpr const char* keys[] = {"x", "y"};                     // as a structure
//   static auto value(const Point& p) { return lookback::values(p.x, p.y); }
//
//   static constexpr lookback_label labels[] = {{"teapot", 418}};         // an enum's names
//
// Beside a value() that gives lookback::bytes, `static constexpr const char* media_type` says what
// the bytes are.
template <class T, class = void>
struct Traits {};

namespace detail {

using Type = lookback_v1_type;
using Part = lookback_v1_part;

template <class T>
T&& any() noexcept;

template <class T>
using Plain = std::remove_cv_t<std::remove_reference_t<T>>;

template <template <class> class Probe, class T, class = void>
inline constexpr bool kHas = false;
template <template <class> class Probe, class T>
inline constexpr bool kHas<Probe, T, std::void_t<Probe<T>>> = true;

template <class T>
using UserValue = decltype(Traits<T>::value(any<const T&>()));
template <class T>
using UserKeys = decltype(Traits<T>::keys);
template <class T>
using UserLabels = decltype(Traits<T>::labels);
template <class T>
using UserMediaType = decltype(Traits<T>::media_type);
template <class T>
using Captured = decltype(T::kPartCount);
template <class T>
using Period = decltype(any<const T&>().count() + T::period::num);
template <class T>
using Element = Plain<decltype(any<const T&>().data()[any<const T&>().size()])>;
template <class T>
using AsList =
    decltype(any<const T&>().begin() != any<const T&>().end(), sizeof(typename T::value_type));
// Not std::expected, whose error would be lost.
template <class T>
using AsOptional = decltype(any<const T&>().has_value(), any<T&>().reset(), *any<const T&>());
template <class T>
using AsSmartPointer = decltype(static_cast<typename T::element_type*>(any<const T&>().get()));

// The units of text, other than char.
template <class T>
inline constexpr bool kIsCharacter = std::is_same_v<T, wchar_t> || std::is_same_v<T, char16_t> ||
#ifdef __cpp_char8_t
                                     std::is_same_v<T, char8_t> ||
#endif
                                     std::is_same_v<T, char32_t>;

template <class T>
inline constexpr bool kIsNumber = sizeof(std::conditional_t<std::is_arithmetic_v<T>, T, char[9]>) <=
                                  8;

// Whether a row of them can be copied as it is.
template <class T>
inline constexpr bool kIsPlainElement =
    (kIsNumber<T> && !kIsCharacter<T>) || std::is_same_v<T, std::byte>;

template <class T>
constexpr std::uint8_t code_of() {
  constexpr int kWidth = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  if constexpr (std::is_same_v<T, bool>) {
    return LOOKBACK_TYPE_BOOL;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? LOOKBACK_TYPE_F32 : LOOKBACK_TYPE_F64;
  } else {
    return (std::is_signed_v<T> ? LOOKBACK_TYPE_I8 : LOOKBACK_TYPE_U8) + kWidth;
  }
}

constexpr Type simple_type(std::uint8_t code, std::uint8_t element = 0) {
  return {code, element, 0, 0, nullptr, nullptr, nullptr, nullptr};
}

// A captured value has a type(), and passes kPartCount parts to each_part()'s visitor.

template <class T, std::uint8_t kCode = code_of<T>()>
struct Scalar {
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return simple_type(kCode); }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    visitor.scalar(value);
  }

  T value;
};

template <std::uint8_t kCode, std::uint8_t kElement = 0, std::uint32_t kUnit = 1>
struct Run {
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return simple_type(kCode, kElement); }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    visitor.run(lookback_detail_run(data, count, kUnit));
  }

  const void* data;  // null only for a null string
  std::size_t count;
};

using Text = Run<LOOKBACK_TYPE_TEXT>;
using Blob = Run<LOOKBACK_TYPE_BYTES>;

template <class... Members>
struct Group {
  static constexpr std::size_t kPartCount = 0;
  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& /*visitor*/) const {}
};

template <class First, class... Rest>
struct Group<First, Rest...> {
  static constexpr std::size_t kPartCount = First::kPartCount + Group<Rest...>::kPartCount;

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    first.each_part(visitor);
    rest.each_part(visitor);
  }

  First first;
  Group<Rest...> rest;
};

LOOKBACK_DETAIL_INLINE Group<> group() { return {}; }
template <class First, class... Rest>
LOOKBACK_DETAIL_INLINE Group<First, Rest...> group(First first, Rest... rest) {
  return {first, group(rest...)};
}

// Hidden, like all static data here, because a unique symbol would keep a plugin from unloading.
template <class... Values>
struct LOOKBACK_DETAIL_HIDDEN TypeList {
  static constexpr Type kTypes[] = {Values::type()..., Type{}};
};

// A copy of a user's array that is ours to hide.
template <class Item, std::size_t kCount>
struct Items {
  constexpr explicit Items(const Item (&source)[kCount]) {
    for (std::size_t i = 0; i < kCount; ++i) items[i] = source[i];
  }
  Item items[kCount]{};
};

template <class T>
struct LOOKBACK_DETAIL_HIDDEN KeysOf {
  static constexpr Items kCopy{Traits<T>::keys};
};

template <class T>
struct LOOKBACK_DETAIL_HIDDEN LabelsOf {
  static constexpr Items kCopy{Traits<T>::labels};
};

template <class T, class Values>
struct Structure;

template <class T, class... Members>
struct Structure<T, Group<Members...>> : Group<Members...> {
  static_assert(std::extent_v<UserKeys<T>> == sizeof...(Members),
                "Lookback: Traits<T> needs one key for each value");
  static_assert(((Members::type().flags & LOOKBACK_DETAIL_OR_TEXT) + ... + 0) == 0,
                "Lookback: a structure can't hold an optional number or one of over 64 bits");
  static constexpr Type type() {
    Type type = simple_type(LOOKBACK_DETAIL_STRUCT);
    type.count = sizeof...(Members);
    type.keys = KeysOf<T>::kCopy.items;
    type.members = TypeList<Members...>::kTypes;
    return type;
  }
};

template <class T>
struct TypedBlob : Blob {
  static constexpr Type type() {
    Type type = Blob::type();
    type.text = Traits<T>::media_type;
    return type;
  }
};

// The compiler spells each value that has a name by that name. The library reads the names out.
template <class E, E... kValues>
constexpr auto spelling() {
  return Items{__PRETTY_FUNCTION__};
}

template <class E, int kCount, int... kNumbers>
struct Spelling
    : Spelling<E, kCount - 4, kCount - 4, kCount - 3, kCount - 2, kCount - 1, kNumbers...> {};

template <class E, int... kNumbers>
struct LOOKBACK_DETAIL_HIDDEN SpellingText {
  // A cast would not be constant for a value outside an old-style enumeration's range.
  static constexpr auto kCopy =
      spelling<E, __builtin_bit_cast(E, static_cast<std::underlying_type_t<E>>(kNumbers))...>();
};

template <class E, int... kNumbers>
struct Spelling<E, 0, kNumbers...> {
  static constexpr const char* text() { return SpellingText<E, kNumbers...>::kCopy.items; }
};

template <class E>
struct Spelling<E, 1> : Spelling<E, 0, 0> {};
template <class E>
struct Spelling<E, 2> : Spelling<E, 0, 0, 1> {};

// How many values from 0 up can be spelled. Newer Clangs take none outside that range at all.
#ifdef __clang__
template <class E, int kCount, class = void>
struct Spellable : Spellable<E, kCount / 2> {};
template <class E, int kCount>
struct Spellable<E, kCount, std::void_t<std::integral_constant<E, static_cast<E>(kCount - 1)>>>
    : std::integral_constant<int, kCount> {};
#else
template <class E, int kCount>
struct Spellable : std::integral_constant<int, kCount> {};
#endif

template <class E>
struct Enumeration : Scalar<std::underlying_type_t<E>> {
  static constexpr Type type() {
    Type type = Scalar<std::underlying_type_t<E>>::type();
    if constexpr (kHas<UserLabels, E>) {
      type.count = std::extent_v<UserLabels<E>>;
      type.labels = LabelsOf<E>::kCopy.items;
    } else if constexpr (!std::is_same_v<std::underlying_type_t<E>, bool>) {
      type.flags = LOOKBACK_DETAIL_SPELLED;
      type.count = 128;
      type.text = Spelling<E, Spellable<E, 128>::value>::text();
    }
    return type;
  }
};

template <class T>
LOOKBACK_DETAIL_INLINE auto capture_range(const T* data, std::size_t count) {
  const void* const start = data != nullptr ? static_cast<const void*>(data) : "";
  if (data == nullptr) count = 0;
  if constexpr (std::is_same_v<T, char>) {
    return Text{start, count};
  } else if constexpr (std::is_same_v<T, std::byte>) {
    return Blob{start, count};
  } else {
    static_assert(kIsNumber<T>, "Lookback: an array or range can only hold numbers");
    return Run<LOOKBACK_TYPE_ARRAY, code_of<T>(), sizeof(T)>{start, count};
  }
}

template <class T>
LOOKBACK_DETAIL_INLINE std::int64_t nanoseconds(const T& duration) {
  using Ratio = typename T::period;
  constexpr std::int64_t kGiga = 1000000000;
  constexpr double kScale = static_cast<double>(Ratio::num) * 1e9 / static_cast<double>(Ratio::den);
  if constexpr (std::is_integral_v<typename T::rep> && kGiga % Ratio::den == 0) {
    std::int64_t result = 0;
    if (!__builtin_mul_overflow(duration.count(), Ratio::num * (kGiga / Ratio::den), &result)) {
      return result;
    }
  }
  const double real = static_cast<double>(duration.count()) * kScale;
  if (real > -9e18 && real < 9e18) return static_cast<std::int64_t>(real + (real < 0 ? -0.5 : 0.5));
  return real < 0 ? INT64_MIN : INT64_MAX;
}

// A temporary that owns its text or numbers would be gone before they are stored.
template <class T>
constexpr bool outlives_call() {
  using Bare = Plain<T>;
  if constexpr (std::is_lvalue_reference_v<T> ||
                (!kHas<Element, Bare> && (kHas<UserValue, Bare> || kHas<AsSmartPointer, Bare>))) {
    return true;
  } else if constexpr (kHas<Element, Bare>) {
    return std::is_trivially_destructible_v<Bare> && !std::is_aggregate_v<Bare> &&
           (kIsPlainElement<Element<Bare>> || kIsCharacter<Element<Bare>>);
  } else if constexpr (kHas<AsOptional, Bare>) {
    return outlives_call<Plain<AsOptional<Bare>>>();
  } else {
    return std::is_trivially_destructible_v<Bare> && !kHas<AsList, Bare>;
  }
}

// These are in capture_standard.hpp.
template <class T>
LOOKBACK_DETAIL_INLINE auto capture_standard(const T& value);
template <class Element, std::size_t kCount>
LOOKBACK_DETAIL_INLINE auto capture_array(const Element (&array)[kCount]);

template <class Argument>
LOOKBACK_DETAIL_INLINE auto capture(const Argument& value) {
  using T = std::remove_cv_t<Argument>;
  if constexpr (kHas<UserValue, T>) {
    static_assert(outlives_call<UserValue<T>>(),
                  "Lookback: Traits<T>::value must return a view or a reference, not a copy");
    if constexpr (kHas<UserKeys, T>) {
      return Structure<T, UserValue<T>>{Traits<T>::value(value)};
    } else if constexpr (kHas<UserMediaType, T>) {
      return TypedBlob<T>{Traits<T>::value(value)};
    } else {
      return capture(Traits<T>::value(value));
    }
  } else if constexpr (std::is_function_v<T>) {
    return capture(&value);
  } else if constexpr (kIsNumber<T>) {
    return Scalar<T>{value};
  } else if constexpr (std::is_enum_v<T>) {
    return Enumeration<T>{{static_cast<std::underlying_type_t<T>>(value)}};
  } else if constexpr (std::is_same_v<T, const char*> || std::is_same_v<T, char*>) {
    const char* const text = value;
    return Text{text, text != nullptr ? __builtin_strlen(text) : 0};
  } else if constexpr (std::is_same_v<T, char[]>) {
    return capture(&value[0]);
  } else if constexpr (std::is_array_v<T>) {
    return detail::capture_array(value);
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    if constexpr (kIsCharacter<std::remove_const_t<std::remove_pointer_t<T>>>) {
      return detail::capture_standard<T>(T{value});
    } else {
      return Scalar<std::uint64_t, LOOKBACK_TYPE_POINTER>{reinterpret_cast<std::uintptr_t>(value)};
    }
  } else if constexpr (kHas<Captured, T>) {
    return value;
  } else if constexpr (kHas<Period, T>) {
    return Scalar<std::int64_t, LOOKBACK_TYPE_DURATION>{nanoseconds(value)};
  } else if constexpr (kHas<Element, T>) {
    if constexpr (kIsPlainElement<Element<T>>) {
      return capture_range<Element<T>>(value.data(), static_cast<std::size_t>(value.size()));
    } else {
      return detail::capture_standard(value);
    }
  } else if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
    return detail::capture_standard(value);
  } else {
    return detail::capture_standard<T>(T(value));  // the copy is not volatile
  }
}

// In a log message a char is a character, not a number.
struct Letter {
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return Text::type(); }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    visitor.run(lookback_detail_run(&value, 1, 1));
  }

  char value;
};

template <bool kInLog, class T>
LOOKBACK_DETAIL_INLINE auto capture_argument(const T& value) {
  if constexpr (kInLog && std::is_same_v<T, char>) {
    return Letter{value};
  } else {
    return capture(value);
  }
}

}  // namespace detail

// Raw bytes as a field.
LOOKBACK_DETAIL_INLINE detail::Blob bytes(const void* data, std::size_t size) {
  return data != nullptr ? detail::Blob{data, size} : detail::Blob{"", 0};
}

// The members of a structure, for Traits<T>::value.
template <class... Members>
LOOKBACK_DETAIL_INLINE auto values(Members&&... members) {
  static_assert((detail::outlives_call<Members>() && ...),
                "Lookback: pass lookback::values a view or a reference, not a temporary");
  return detail::group(detail::capture(members)...);
}

}  // namespace lookback
