// -- 2026-12-25 +0000 --
// 09:30:00.123456789  41/43  worker-1         info   > db.commit  txn=7
// 09:30:00.123457012  41/43  worker-1         warn     retry 1 of 3  (db.cpp:88)
// 09:30:00.124956789  41/43  worker-1         info   < db.commit  1.50ms
#include "output/text.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <lookback/value.hpp>

#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"
#include "output/caches.hpp"
#include "output/loops.hpp"
#include "output/text_value.hpp"
#include "stream/open_spans.hpp"
#include "symbols/names.hpp"

namespace lookback::output {
namespace {

constexpr std::size_t kThreadNameWidth = 15;  // the kernel's limit
constexpr std::size_t kFramesShown = 6;
constexpr std::size_t kDeepestIndent = 64;
constexpr std::size_t kMostSpansIndented = std::size_t{1} << 16;

// Terminal attributes, or empty strings.
struct Palette {
  std::string_view faint{};
  std::string_view strong{};
  std::string_view key{};
  std::string_view duration{};
  std::string_view warning{};
  std::string_view error{};
  std::string_view reset{};

  [[nodiscard]] std::string paint(std::string_view style, std::string_view text) const {
    return fmt::format("{}{}{}", style, text, style.empty() ? "" : reset);
  }

  [[nodiscard]] std::string_view style_of(Level level) const {
    if (level == Level::error) return error;
    if (level == Level::warn) return warning;
    return level == Level::info ? "" : faint;
  }
};

constexpr Palette kColours{.faint = "\x1b[2m",
                           .strong = "\x1b[1m",
                           .key = "\x1b[36m",
                           .duration = "\x1b[32m",
                           .warning = "\x1b[33m",
                           .error = "\x1b[1;31m",
                           .reset = "\x1b[0m"};

// What all lines of one type have in common.
struct TypeText {
  TypeText(const EventType& type, const Palette& palette)
      : level(
            palette.paint(palette.style_of(type.level), fmt::format("{:5}", name_of(type.level))) +
            "  ") {
    if (type.kind == Kind::log) {
      const std::string file = base::escape_for_terminal(symbols::base_name(type.file));
      if (!file.empty()) {
        place = "  " + palette.paint(palette.faint, fmt::format("({}:{})", file, type.line));
      }
      return;
    }
    if (type.kind == Kind::begin) name = "> ";
    if (type.kind == Kind::end) name = "< ";
    if (type.is_untimed) name = "~ ";
    name += palette.paint(palette.strong, base::escape_for_terminal(type.name));
    for (const Field& field : type.fields) {
      keys.push_back((keys.empty() ? "  " : " ") +
                     palette.paint(palette.key, base::escape_for_terminal(field.key) + '='));
    }
  }

  std::string level;
  std::string name;
  std::vector<std::string> keys;  // what goes before each value
  std::string place;              // of a log site
};

}  // namespace

class TextPrinter::Lines {
 public:
  Lines(int fd, TextOptions options)
      : output_(fd), palette_(options.colour ? kColours : Palette{}) {
    ::tzset();
  }

  void write(const Record& record) {
    if (!loops_.take(record)) write_line(record, 0, 0);
  }

  void flush() {
    loops_.flush();
    output_.flush();
  }

 private:
  // With `turns`, it is the head of a loop of branches.
  void write_line(const Record& record, std::size_t loop_depth, std::uint64_t turns) {
    base::ByteBuffer& out = output_.buffer();
    const TypeText& type =
        types_.get(*record.type, [&] { return TypeText(*record.type, palette_); });
    append_time(record.time);
    if (record.source != nullptr) append_source(*record.source);
    append_origin(*record.origin);
    out.append(type.level);
    const std::size_t indent = 2 * (depth_of(record) + loop_depth);
    if (indent != 0) out.commit(std::fill_n(out.room(indent), indent, std::byte{' '}));

    if (record.type->kind == Kind::log) {
      append_log(record, type);
    } else if (record.type->kind == Kind::lost) {
      append_loss(record);
    } else if (record.type->kind == Kind::branch) {
      append_branch(record, turns);
    } else {
      append_event(record, type);
    }
    if (record.stack != nullptr && record.type->kind != Kind::branch) append_stack(*record.stack);
    if (!record.type->context.empty()) append_context(record);
    if (!record.origin->channel.empty() && model::is_from_program(record) &&
        record.origin->channel != model::kBranchChannel) {
      out.append("  @");
      base::append_for_terminal(out, record.origin->channel);
    }
    if (record.truncated) out.append(palette_.paint(palette_.warning, "  (truncated)"));
    output_.end_line();
  }

  // A span's own begin and end lie outside it.
  std::size_t depth_of(const Record& record) {
    const Pairing pairing = record.type->pairing;
    if (pairing != Pairing::id) spans_.take(record);
    if (spans_.is_empty()) return 0;
    const bool is_on_path = pairing == Pairing::thread && record.type->kind == Kind::begin;
    return std::min(spans_.path_of(model::thread_key(record)).size() - (is_on_path ? 1 : 0),
                    kDeepestIndent);
  }

  void append_time(Time time) {
    const base::SplitTime split(time);
    if (split.seconds != second_) [[unlikely]] {
      start_second(split.seconds);
    }
    output_.buffer().append(second_text_);
    base::append_fraction(output_.buffer(), split.nanoseconds);
  }

  void start_second(std::int64_t second) {
    second_ = second;
    const std::tm local = base::local_parts(second);
    second_text_ = fmt::format("{}{:%H:%M:%S}", palette_.faint, local);
    // The offset is part of it, so that a change to or from summer time gets a line too.
    std::string day = fmt::format("-- {:%Y-%m-%d %z} --", local);
    if (day == day_) return;
    day_ = std::move(day);
    output_.buffer().append(palette_.paint(palette_.faint, day_));
    output_.end_line();
  }

  void append_source(const SourceLabel& source) {
    const std::string name = base::escape_for_terminal(source.name);
    source_width_ = std::max(source_width_, name.size());
    output_.buffer().append(fmt::format("  {:{}}", name, source_width_));
  }

  void append_origin(const Origin& origin) {
    const std::size_t width_before = ids_width_;
    output_.buffer().append(origins_.get(origin, [&](base::ByteBuffer& text) {
      const std::string ids = fmt::format("{}/{}", origin.pid, origin.tid);
      ids_width_ = std::max(ids_width_, ids.size());
      const std::string name =
          base::escape_for_terminal(origin.thread.empty() ? origin.process : origin.thread);
      text.append(fmt::format("  {:{}}{}  {:{}}  ", ids, ids_width_, palette_.reset, name,
                              kThreadNameWidth));
    }));
    if (ids_width_ != width_before) origins_.clear();
  }

  void append_event(const Record& record, const TypeText& type) {
    base::ByteBuffer& out = output_.buffer();
    out.append(type.name);
    if (record.type->pairing == Pairing::id) {
      out.append(" #");
      base::append_number(out, record.span);
    }
    if (record.duration) {
      out.append("  ");
      out.append(palette_.duration);
      base::append_duration(out, *record.duration);
      out.append(palette_.reset);
    }
    Values::Iterator value = fields_of(record).begin();
    for (const std::string& key : type.keys) {
      out.append(key);
      append_text_value(out, *value++);
    }
  }

  // "call    main (a.c:9) -> parse (a.c:3)"
  void append_branch(const Record& record, std::uint64_t turns) {
    base::ByteBuffer& out = output_.buffer();
    if (turns != 0) {
      return out.append(palette_.paint(palette_.duration, fmt::format("{} times:", turns)));
    }
    const Branch branch = branch_of(record);
    out.append(
        palette_.paint(palette_.key, fmt::format("{:8}", model::name_of_branch(branch.kind))));
    base::append_for_terminal(out, model::place_of(branch.from));
    out.append(" -> ");
    base::append_for_terminal(out, model::place_of(branch.to));
  }

  void append_log(const Record& record, const TypeText& type) {
    message_.clear();
    model::append_message(message_, record);
    if (message_.ends_with('\n')) message_.pop_back();  // a habit from printf
    base::append_for_terminal(output_.buffer(), message_);
    output_.buffer().append(type.place);
  }

  void append_loss(const Record& record) {
    base::ByteBuffer& out = output_.buffer();
    const Loss loss = loss_of(record);
    out.append(fmt::format("{}!! lost {} record{} ({})", palette_.error, loss.count,
                           loss.count == 1 ? "" : "s", base::escape_for_terminal(loss.cause)));
    if (loss.until > record.time && record.time >= Time{}) {
      out.append(" over ");
      base::append_duration(out, base::between(record.time, loss.until));
    }
    out.append(palette_.reset);
  }

  // "  parse (lexer.cpp:40) < compile < main"
  void append_stack(const Stack& stack) {
    base::ByteBuffer& out = output_.buffer();
    out.append("  ");
    base::append_for_terminal(out, stack.frame->function);
    out.append(palette_.faint);
    if (const std::string_view file = stack.frame->file; !file.empty()) {
      out.append(" (");
      base::append_for_terminal(out, symbols::base_name(file));
      out.append(fmt::format(":{})", stack.frame->line));
    }
    const Stack* at = stack.caller;
    for (std::size_t shown = 1; at != nullptr && shown < kFramesShown; at = at->caller, ++shown) {
      out.append(" < ");
      base::append_for_terminal(out, at->frame->function);
    }
    if (at != nullptr) out.append(" < ...");
    if (stack.truncated) out.append(" < [truncated]");
    out.append(palette_.reset);
  }

  void append_context(const Record& record) {
    base::ByteBuffer& out = output_.buffer();
    out.append(palette_.faint);
    std::string_view before = "  [";
    for (const Value value : context_of(record)) {
      out.append(std::exchange(before, " "));
      base::append_for_terminal(out, value.key());
      out.put('=');
      append_text_value(out, value);
    }
    out.put(']');
    out.append(palette_.reset);
  }

  Output output_;
  Palette palette_;
  TypeCache<TypeText> types_;
  OriginCache origins_;
  // Of the records that are printed, so that a selection leaves no empty levels.
  stream::OpenSpans spans_{stream::OpenSpans::Keep::times, {}, kMostSpansIndented};
  Loops loops_{[this](const Record& branch, std::size_t depth, std::uint64_t turns) {
    write_line(branch, depth, turns);
  }};
  std::size_t ids_width_ = 0;  // the widest so far
  std::size_t source_width_ = 0;
  std::optional<std::int64_t> second_;
  std::string second_text_;
  std::string day_;
  std::string message_;
};

TextPrinter::TextPrinter(int fd, TextOptions options)
    : lines_(std::make_unique<Lines>(fd, options)) {}
TextPrinter::~TextPrinter() = default;

void TextPrinter::write(const Record& record) { lines_->write(record); }
void TextPrinter::flush() { lines_->flush(); }

}  // namespace lookback::output
