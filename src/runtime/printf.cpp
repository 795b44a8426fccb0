// Logs with printf formats, whose arguments are stored raw for the reader to format, and the
// messages of other loggers.
#include <bit>
#include <cstdarg>

#include <lookback/detail/gather.hpp>

#include "runtime/configuration.hpp"
#include "runtime/gathered.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/write.hpp"

namespace lookback::runtime {
namespace {

// A precision counts bytes of UTF-8, of whole characters only, and the text need not end in NUL.
struct WideArgument {
  static std::size_t gather(const void* content, void* out, std::size_t capacity) noexcept {
    const auto& [source, text, most] = *static_cast<const WideArgument*>(content);
    lookback::detail::Gatherer gatherer{static_cast<unsigned char*>(out), capacity, 0};
    for (const wchar_t* at = text; gatherer.size < most && !gatherer.is_full() && *at != 0; ++at) {
      lookback::detail::Gatherer next{nullptr, SIZE_MAX, gatherer.size};
      next.add_character(static_cast<std::uint32_t>(*at));
      if (next.size > most) break;
      gatherer.add_character(static_cast<std::uint32_t>(*at));
    }
    return gatherer.size;
  }

  lookback_v2_source source;
  const wchar_t* text;
  std::size_t most;
};

class PrintfValues {
 public:
  PrintfValues(va_list arguments, int error_number) noexcept : error_number_(error_number) {
    va_copy(arguments_, arguments);
  }
  PrintfValues(const PrintfValues&) = delete;
  PrintfValues& operator=(const PrintfValues&) = delete;
  ~PrintfValues() { va_end(arguments_); }

  void add(Part part) noexcept { parts_[count_++] = part; }

  void take_all(std::string_view format) noexcept {
    each_printf_argument(format, [this](const PrintfArgument& argument) { take(argument); });
  }

  void write_to(Site& site, const void* caller) const noexcept {
    if (wide_count_ != 0) return void(write_unusual(site, {parts_, count_}, caller));
    write({site, {parts_, count_}, caller});
  }

 private:
  using Role = PrintfArgument::Role;

  void take(const PrintfArgument& argument) noexcept {
    const std::uint32_t size = ring::scalar_size(argument.code);
    if (argument.role == Role::ignored_pointer) {
      (void)va_arg(arguments_, void*);
    } else if (argument.code == LOOKBACK_TYPE_TEXT) {
      take_text(argument);
    } else if (argument.code == LOOKBACK_TYPE_F64) {
      const double value = argument.role == Role::long_double
                               ? static_cast<double>(va_arg(arguments_, long double))
                               : va_arg(arguments_, double);
      add(lookback_detail_scalar(std::bit_cast<std::uint64_t>(value), size));
    } else if (size == sizeof(int)) {
      const int value =
          argument.role == Role::error_number ? error_number_ : va_arg(arguments_, int);
      if (argument.role == Role::precision) star_precision_ = value;
      add(lookback_detail_scalar(static_cast<std::uint32_t>(value), size));
    } else {
      add(lookback_detail_scalar(va_arg(arguments_, std::uint64_t), size));
    }
  }

  // With a precision, the text need not end in NUL.
  void take_text(const PrintfArgument& argument) noexcept {
    std::optional<std::size_t> most = argument.precision;
    if (argument.has_star_precision && star_precision_ >= 0) most = star_precision_;
    if (argument.role == Role::wide_text) return take_wide_text(most.value_or(SIZE_MAX));
    const char* const text = va_arg(arguments_, const char*);
    add(text != nullptr && most ? lookback_detail_run(text, strnlen(text, *most), 1)
                                : lookback_detail_c_string(text));
  }

  void take_wide_text(std::size_t most) noexcept {
    WideArgument& wide = wide_[wide_count_++];
    wide = {{WideArgument::gather, &wide}, va_arg(arguments_, const wchar_t*), most};
    add(lookback_detail_run(wide.text != nullptr ? &wide.source : nullptr, 0,
                            1 | LOOKBACK_DETAIL_GATHERED));
  }

  va_list arguments_;
  int error_number_;
  int star_precision_ = -1;
  std::size_t count_ = 0;
  Part parts_[LOOKBACK_MAX_FIELDS + 1];
  std::size_t wide_count_ = 0;
  WideArgument wide_[LOOKBACK_MAX_FIELDS];
};

}  // namespace
}  // namespace lookback::runtime

void lookback_v1_printf(lookback_v1_site* site, const char* format, ...) noexcept {
  using namespace lookback::runtime;
  va_list arguments;
  va_start(arguments, format);
  PrintfValues values(arguments, errno);
  va_end(arguments);
  values.take_all(next_text(site->text));
  values.write_to(*site, __builtin_return_address(0));
}

// Formats that differ share an event type if their arguments are alike, so the catalog stays small.
int lookback_vprintf(lookback_level level, const char* format, va_list arguments) noexcept {
  using namespace lookback::runtime;
  constexpr const char* kNames[] = {"log.trace\0", "log.debug\0", "log.info\0", "log.warn\0",
                                    "log.error\0"};
  const auto severity = static_cast<unsigned>(level);
  if (format == nullptr || severity > LOOKBACK_LEVEL_ERROR) return EINVAL;
  PrintfValues values(arguments, errno);
  values.add(lookback_detail_c_string(format));
  values.take_all(format);

  lookback_v1_type types[LOOKBACK_MAX_FIELDS + 1];
  Site site{&lookback_detail_unset,
            kNames[severity],
            nullptr,
            types,
            0,
            LOOKBACK_DETAIL_PRINTF_DYNAMIC,
            static_cast<std::uint8_t>(severity),
            0};
  types[site.count++] = plain_type(LOOKBACK_TYPE_TEXT);
  each_printf_field(format, [&](std::uint8_t code) { types[site.count++] = plain_type(code); });
  values.write_to(site, __builtin_return_address(0));
  return 0;
}

// The catalog finds the type of each call by its hash, so no table of sites has to be kept here.
int lookback_log(const lookback_message* given) noexcept {
  using namespace lookback::runtime;
  constexpr const char* kTexts[] = {"log.trace\0{}\0text\0logger", "log.debug\0{}\0text\0logger",
                                    "log.info\0{}\0text\0logger", "log.warn\0{}\0text\0logger",
                                    "log.error\0{}\0text\0logger"};
  static constexpr lookback_v1_type kTypes[] = {plain_type(LOOKBACK_TYPE_TEXT),
                                                plain_type(LOOKBACK_TYPE_TEXT)};
  const lookback_message message = read_sized(given);
  if (given == nullptr || message.level > LOOKBACK_LEVEL_ERROR) return EINVAL;
  const Part parts[] = {lookback_detail_range(message.text.data, message.text.size, 1),
                        lookback_detail_range(message.logger.data, message.logger.size, 1)};
  Site site{&lookback_detail_unset,
            kTexts[message.level],
            message.file,
            kTypes,
            message.line < LOOKBACK_DETAIL_NAMED_APART ? message.line : 0,
            LOOKBACK_KIND_LOG,
            static_cast<std::uint8_t>(message.level),
            static_cast<std::uint8_t>(parts[1].size != 0 ? 2 : 1)};
  write({site, {parts, site.count}, __builtin_return_address(0)});
  return 0;
}
