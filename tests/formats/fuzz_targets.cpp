#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>

#include <lookback/reader.hpp>

#include "analysis/gate.hpp"
#include "base/bytes.hpp"
#include "filter/compile.hpp"
#include "filter/evaluate.hpp"
#include "filter/quantity.hpp"
#include "foreign/chrome.hpp"
#include "fuzz.hpp"
#include "model/kept_record.hpp"
#include "model/render.hpp"
#include "otlp/reply.hpp"
#include "otlp/settings.hpp"
#include "reader/trace.hpp"
#include "settings/channel_list.hpp"
#include "settings/profile_items.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/perf_messages.hpp"
#include "sources/probes/probe_text.hpp"
#include "sql/query.hpp"
#include "stream/selection.hpp"

namespace lookback::fuzz {
namespace {

using model::KeptRecord;

const std::deque<KeptRecord>& stored_records() {
  static std::deque<KeptRecord> records;
  if (records.empty()) {
    for (const Record& record : Reader::open(kStoredBuffer, {.events = "-flood"})) {
      records.emplace_back(record);
    }
  }
  return records;
}

void match_stored_records(const stream::Selection& selection) {
  stream::Matcher matcher(selection);
  for (const KeptRecord& kept : stored_records()) matcher.matches(kept.view());
  (void)matcher.warnings();
}

void parse_filter(ByteView input) {
  const std::string text(base::text_of(input));
  if (!filter::verify(filter::compile(text))) std::abort();
  match_stored_records({.filter = text});
}

void run_bytecode(ByteView input) {
  using filter::Operand;
  const auto program = filter::verify(input);
  if (!program) throw Error("the bytecode is unsound");
  const Operand operands[] = {Operand::of_unsigned(UINT64_MAX), Operand::of_text("aaaaaaaa"),
                              Operand::of_float(0.5F), Operand::of_unsigned(0), Operand{}};
  for (std::size_t shift = 0; shift < std::size(operands); ++shift) {
    filter::evaluate(*program, [&](std::size_t name) {
      (void)std::string(program->name(name).path);
      return operands[(name + shift) % std::size(operands)];
    });
  }
}

// The first byte says with which of the arguments, which are of every type, printf starts.
void format_log(ByteView input) {
  constexpr std::size_t kLimit = 1 << 16;
  if (input.empty()) return;
  const auto kept = std::ranges::find_if(
      stored_records(), [](const KeptRecord& one) { return one.view().type->name == "values"; });
  const Record record = kept->view();
  const Values arguments = fields_of(record);
  const std::string_view format = base::text_of(input.subspan(1));
  std::string out;
  model::append_braces(out, format, arguments, kLimit);
  auto first = arguments.begin();
  for (auto skip = static_cast<std::size_t>(input.front()) % record.type->fields.size(); skip != 0;
       --skip) {
    ++first;
  }
  out.clear();
  model::append_printf(out, format, first, arguments.end(), kLimit);
}

// The first byte says which option the rest is for.
void parse_option(ByteView input) {
  if (input.empty()) return;
  const std::string text(base::text_of(input.subspan(1)));
  settings::ChannelList channels{};
  ring::Packer rules;
  switch (static_cast<unsigned>(input.front()) % 10) {
    case 0:
      if (!filter::parse_size(text) && !filter::parse_duration_ns(text)) throw Error(text);
      break;
    case 1:
      stream::resolve(stream::parse_moment(text),
                      {stored_records().front().time(), stored_records().back().time()});
      break;
    case 2:
      match_stored_records({.events = text});
      break;
    case 3:
      if (channels.parse(text, rules)) throw Error(text);
      break;
    case 4:
      Reader::open(kStoredTrace).seek(text);
      break;
    case 6:
      if (settings::ProfileItems().parse(text)) throw Error(text);
      break;
    case 7:
      sources::parse_probes(sources::ProbeKind::function, {text});
      break;
    case 8:
      sources::parse_probes(sources::ProbeKind::usdt, {text});
      break;
    case 9:
      stream::parse_pairs({text});
      break;
    default:
      Reader::open(kStoredTrace, {.since = text, .until = "-1ms"}).next();
  }
}

// The first byte says what was asked of the kernel.
void decode_perf_record(ByteView input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned>(input.front());
  perf_event_attr attributes = sources::sampling_attributes({});
  if (choice % 2 != 0) sources::ask_for_stacks(attributes, 8192);
  if (choice / 2 % 2 != 0) {
    attributes.sample_type |= PERF_SAMPLE_REGS_INTR;
    attributes.sample_regs_intr = sources::kRegisterMask;
  }
  if (!sources::decode_message(input.subspan(1), attributes)) throw Error("it is of no use");
}

void read_chrome_trace(ByteView input) {
  const std::filesystem::path path = scratch_path("chrome");
  std::ofstream(path, std::ios::binary) << base::text_of(input);
  const std::optional<foreign::ChromeTrace> trace = foreign::open_chrome_trace(path);
  if (!trace) throw Error("it is another format");
  std::string text;
  for (const auto records = trace->read(); const Record* record = records->next();) {
    for (const Value value : fields_of(*record)) model::append_value(text, value);
  }
}

void parse_gate_condition(ByteView input) {
  static const reader::OpenedTrace trace({kStoredTrace});
  static const analysis::RunFigures run = [] {
    stream::Remarks unused;
    return analysis::read_run(trace, {}, {}, unused);
  }();
  analysis::judge(analysis::parse_condition(base::text_of(input)), run, &run);
}

// Only Lookback's own reading of it: a query may rightly run for ever.
void parse_sql_query(ByteView input) {
  const sql::Query query = sql::parse_query(base::text_of(input));
  sql::plain_heading(query, query.text);
}

// The first byte says how the collector has answered, or which variable the rest is for.
void parse_for_otlp(ByteView input) {
  if (input.empty()) return;
  const std::string text(base::text_of(input.subspan(1)));
  const auto choice = static_cast<unsigned>(input.front()) % 10;
  if (choice < 4) {
    if (!otlp::parse_reply(choice % 2 == 0, choice < 2 ? "protobuf" : "json", text).is_understood)
      throw Error(text);
    return;
  }
  constexpr std::array kEndings{"HEADERS", "ATTRIBUTES", "TIMEOUT", "SIZE", "PROTOCOL", "-o"};
  otlp::read_settings(choice == 9 ? text : "http://localhost", [&](std::string_view name) {
    return name.ends_with(kEndings.at(choice - 4)) ? text.c_str() : nullptr;
  });
}

constexpr Target kTargets[] = {{"buffer", read_edited_buffer},
                               {"core", read_edited_core},
                               {"trace", read_edited_trace},
                               {"packed", read_edited_packed},
                               {"filter", parse_filter},
                               {"bytecode", run_bytecode},
                               {"log", format_log},
                               {"option", parse_option},
                               {"perf", decode_perf_record},
                               {"chrome", read_chrome_trace},
                               {"condition", parse_gate_condition},
                               {"query", parse_sql_query},
                               {"otlp", parse_for_otlp},
                               {"answers", answer_about_odd_records}};

const Target& chosen_target() {
  const char* const name = std::getenv("FUZZ_TARGET");
  const auto* const target =
      std::ranges::find(kTargets, name != nullptr ? name : "", &Target::name);
  if (target != std::end(kTargets)) return *target;
  std::fputs("FUZZ_TARGET must name a folder of tests/formats/corpus\n", stderr);
  std::_Exit(2);
}

}  // namespace

bool Target::accepts(ByteView input) const try {
  parse(input);
  return true;
} catch (const Error&) {
  return false;
}

std::span<const Target> targets() { return kTargets; }

}  // namespace lookback::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const lookback::fuzz::Target& target = lookback::fuzz::chosen_target();
  (void)target.accepts(std::as_bytes(std::span(data, size)));
  return 0;
}
