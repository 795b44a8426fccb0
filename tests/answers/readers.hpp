// Exports as other projects' programs read them.
#pragma once

#include <sstream>

#include "answers/script.hpp"

namespace lookback::testing {

// What `protoc --decode` writes, with each field as an array and each scalar as its text.
inline Json parse_protoc_text(std::istream& lines) {
  Json message = Json::object();
  for (std::string line; std::getline(lines >> std::ws, line) && line != "}";) {
    const std::size_t end = line.find_first_of(": ");
    if (line[end] == ' ') {
      message[line.substr(0, end)].push_back(parse_protoc_text(lines));
    } else {
      const std::string value = line.substr(end + 2);
      message[line.substr(0, end)].push_back(value[0] == '"' ? value.substr(1, value.size() - 2)
                                                             : value);
    }
  }
  return message;
}

// The first value of a field, or empty.
inline std::string scalar(const Json& message, const std::string& field) {
  return message.contains(field) ? message.at(field).at(0).get<std::string>() : "";
}

inline Records repeated(const Json& message, const std::string& field) {
  return message.value(field, Json::array());
}

class Exports : public Answers {
 protected:
  // One of each kind of record, and of each way for a span to be incomplete.
  static Script of_every_kind() {
    Script script;
    script.state(0ms, "running").end(1ms, "wrapped").begin(2ms, "hung");
    script.span(3ms, 9ms, "job", Payload().number("id", -7).text("customer", "birch"));
    script.span(4ms, 5ms, "save").state(6ms, "blocked").state(8ms, "running");
    script.event(4ms, "query",
                 Payload()
                     .number("big", UINT64_MAX)
                     .number("ratio", 0.5)
                     .number("hit", true)
                     .array<int>("sizes", {1, 2})
                     .structure("peer", Payload().number("port", 80))
                     .text("text", kHostileText));
    script.add(5ms, samples::log_line(Syntax::braces, "retry {}", Payload().number("0", 3)));
    script.counter(5ms, "depth", 12).counter(6ms, "depth", 2.5).loss(0ms, 0ms, 4);
    script.sample(3500us, {"parse", "main"}).sample(4500us, {"parse", "main"});
    script.sample(8500us, {"write", "main"});
    script.by_id(3ms, Kind::begin, "request", 1).by_id(4ms, Kind::begin, "request", 2);
    script.on(44, "back").by_id(7ms, Kind::end, "request", 1);
    return script.by_id(10ms, Kind::end, "request", 2, Payload().number("status", 200));
  }

  // To the file or folder "out".
  void export_as(const std::string& format, const Arguments& more = {"trace"}) const {
    EXPECT_EQ(text_of(join({"export", "--format", format, "-o", "out"}, more)), "");
  }

  [[nodiscard]] std::string output_of(const std::string& script, const Arguments& words) const {
    const Outcome outcome = run(join({"bash", "-o", "pipefail", "-c", script, "-"}, words));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }

  [[nodiscard]] Json read_perfetto() const {
    std::istringstream text(output_of(R"(protoc -I "$1" --decode Trace perfetto.proto <out)",
                                      {ANSWERS_SOURCE_DIR "/tests/answers"}));
    return parse_protoc_text(text);
  }

  // With the schema that pprof itself comes with.
  [[nodiscard]] Json read_pprof() const {
    std::istringstream text(output_of(
        R"(gzip -d <out | protoc -I "$1" --decode perftools.profiles.Profile profile.proto)",
        {"/usr/share/gocode/src/github.com/google/pprof/proto"}));
    return parse_protoc_text(text);
  }

  [[nodiscard]] Records read_chrome() const {
    return parse_json(read_file(work_folder() / "out")).at("traceEvents");
  }

  [[nodiscard]] Records read_csv() const {
    return parse_json(output_of(R"(python3 -c "$1")", {R"(import csv, json
print(json.dumps(list(csv.DictReader(open("out", encoding="utf-8", newline=""), strict=True)))))"}));
  }

  [[nodiscard]] bool has_duckdb() const {
    return run({"sh", "-c", "command -v duckdb"}).status == 0;
  }
  static constexpr const char* kNoDuckDb = "missing package: duckdb";

  // The rows that DuckDB gives for `sql`, over the documented views.
  [[nodiscard]] Records read_tables(const std::string& sql) const {
    const std::string views = read_file(ANSWERS_SOURCE_DIR "/examples/fleet/duckdb.sql");
    return parse_records(output_of(
        R"(cd out && duckdb -init /dev/null -batch -c ".mode jsonlines" -c "$1")", {views + sql}));
  }
};

inline Records those_with(const Records& all, const std::string& key, const Json& value) {
  Records found;
  for (const Json& each : all) {
    if (each.value(key, Json()) == value) found.push_back(each);
  }
  return found;
}

}  // namespace lookback::testing
