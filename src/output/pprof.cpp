#include "output/pprof.hpp"

#include <array>
#include <memory>

#include "base/durations.hpp"
#include "output/gzip.hpp"
#include "output/output.hpp"
#include "output/protobuf.hpp"

namespace lookback::output {
namespace {

// The field numbers of pprof's profile.proto.
namespace pprof {
constexpr std::uint32_t kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5,
                        kStringTable = 6, kTime = 9, kDuration = 10;  // in Profile
constexpr std::uint32_t kType = 1, kUnit = 2;                         // in ValueType
constexpr std::uint32_t kLocationIds = 1, kValues = 2, kLabel = 3;    // in Sample
constexpr std::uint32_t kKey = 1, kText = 2;                          // in Label
constexpr std::uint32_t kId = 1;                                      // in the next three
constexpr std::uint32_t kPath = 5, kBuildId = 6;                      // in Mapping
constexpr std::uint32_t kMappingId = 2, kAddress = 3, kLine = 4;      // in Location
constexpr std::uint32_t kName = 2, kFile = 4;                         // in Function
constexpr std::uint32_t kFunctionId = 1, kLineNumber = 2;             // in Line
// In Mapping: it has functions, files, lines and inlined frames, so pprof looks for no binary.
constexpr std::array<std::uint32_t, 4> kIsSymbolised{7, 8, 9, 10};
}  // namespace pprof

}  // namespace

// Each entry's texts and parts are numbered before it is begun, since all go into one buffer.
PprofWriter::PprofWriter(const Measure& measure, const std::optional<Source::Extent>& extent) {
  text("");
  const std::array types{texts(measure.count, "count"), texts(measure.weight, measure.unit)};
  Message profile(profile_);
  for (const auto& [type, unit] : types) {
    Message entry(profile, pprof::kSampleType);
    entry.add_uint64(pprof::kType, type);
    entry.add_uint64(pprof::kUnit, unit);
  }
  if (!extent) return;
  profile.add_int64(pprof::kTime, base::nanoseconds_of(extent->first));
  profile.add_int64(pprof::kDuration, base::between(extent->first, extent->last).count());
}

void PprofWriter::add(const Stack& stack, std::uint64_t count, std::uint64_t weight,
                      const Origin& origin, std::string_view source) {
  std::vector<std::uint64_t> locations;
  std::vector<const Frame*> frames;  // of one address
  for (const Stack* at = &stack; at != nullptr; at = at->caller) {
    frames.push_back(at->frame);
    if (at->frame->inlined && at->caller != nullptr) continue;
    locations.push_back(location(frames));
    frames.clear();
  }
  std::vector<std::pair<std::uint64_t, std::uint64_t>> labels;
  const auto label = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) labels.push_back(texts(key, value));
  };
  label("pid", std::to_string(origin.pid));
  label("tid", std::to_string(origin.tid));
  label("thread", origin.thread);
  label("source", source);

  const std::array values{count, weight};
  Message profile(profile_);
  Message sample(profile, pprof::kSample);
  sample.add_packed_uint64(pprof::kLocationIds, locations.begin(), locations.end());
  sample.add_packed_uint64(pprof::kValues, values.begin(), values.end());
  for (const auto& [key, value] : labels) {
    Message entry(sample, pprof::kLabel);
    entry.add_uint64(pprof::kKey, key);
    entry.add_uint64(pprof::kText, value);
  }
}

void PprofWriter::finish(int fd) {
  Output output(fd);
  output.buffer().append(gzipped(profile_ += libraries_));
  output.flush();
}

// Unlike all else, texts are numbered from 0.
std::uint64_t PprofWriter::text(std::string_view text) {
  const auto define = [&](std::uint64_t /*number*/) {
    Message profile(profile_);
    add_text(profile, pprof::kStringTable, text);
  };
  return number_of(texts_, std::string(text), define) - 1;
}

// In a fixed order, so that the file's bytes don't depend on the compiler.
std::pair<std::uint64_t, std::uint64_t> PprofWriter::texts(std::string_view first,
                                                           std::string_view second) {
  const std::uint64_t second_number = text(second);
  return {text(first), second_number};
}

std::uint64_t PprofWriter::location(const std::vector<const Frame*>& frames) {
  return number_of(locations_, frames, [&](std::uint64_t number) {
    const Frame& outer = *frames.back();
    const std::uint64_t module = outer.module.empty() ? 0 : mapping(outer);
    std::vector<std::uint64_t> functions;
    functions.reserve(frames.size());
    for (const Frame* frame : frames) functions.push_back(function(*frame));

    Message profile(profile_);
    Message entry(profile, pprof::kLocation);
    entry.add_uint64(pprof::kId, number);
    entry.add_uint64(pprof::kMappingId, module);
    entry.add_uint64(pprof::kAddress, outer.offset);
    for (std::size_t index = 0; index < frames.size(); ++index) {
      Message line(entry, pprof::kLine);
      line.add_uint64(pprof::kFunctionId, functions[index]);
      line.add_uint32(pprof::kLineNumber, frames[index]->line);
    }
  });
}

std::uint64_t PprofWriter::function(const Frame& frame) {
  return number_of(functions_, {frame.function, frame.file}, [&](std::uint64_t number) {
    const std::uint64_t name = text(frame.function);
    const std::uint64_t file = text(frame.file);
    Message profile(profile_);
    Message entry(profile, pprof::kFunction);
    entry.add_uint64(pprof::kId, number);
    entry.add_uint64(pprof::kName, name);
    entry.add_uint64(pprof::kFile, file);
  });
}

std::uint64_t PprofWriter::mapping(const Frame& frame) {
  return number_of(mappings_, {frame.module, frame.build_id}, [&](std::uint64_t number) {
    const std::uint64_t path = text(frame.module);
    const std::uint64_t build_id = text(frame.build_id);
    const bool is_program =
        frame.module.starts_with('/') && frame.module.find(".so") == std::string_view::npos;
    Message profile(is_program ? profile_ : libraries_);
    Message entry(profile, pprof::kMapping);
    entry.add_uint64(pprof::kId, number);
    entry.add_uint64(pprof::kPath, path);
    entry.add_uint64(pprof::kBuildId, build_id);
    for (const std::uint32_t field : pprof::kIsSymbolised) entry.add_bool(field, true);
  });
}

}  // namespace lookback::output
