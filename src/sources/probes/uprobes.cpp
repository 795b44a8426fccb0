#include "sources/probes/uprobes.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include "base/console.hpp"
#include "base/units.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

// A probe's fields are its address, the site's number, a number for each value, and then the texts.
constexpr std::size_t kSiteField = 1;
constexpr std::size_t kFirstValueField = 2;

// A hit takes from half a microsecond on a machine's own CPU to tens in a virtual one.
constexpr std::uint64_t kHotHits = 2000;
constexpr std::int64_t kHotWithin = 200'000'000;

// At a switch between two tasks that have inherited the same events, the kernel swaps those. Each
// event still keeps the breakpoints in its first task, so the end of one process would take them
// out of another. Events that put their own counts into samples are never swapped.
perf_event_attr probe_attributes(std::size_t /*ring_size*/) {
  perf_event_attr attributes = tracepoint_attributes();
  attributes.sample_type |= PERF_SAMPLE_READ;
  return attributes;
}

bool is_text(const ProbeValue& value) { return value.field.shape == Shape::text; }

std::string definition_of(const ProbeSite& site, std::size_t number) {
  const symbols::ElfFile& file = site.file->elf();
  const auto offset = file.offset_of(site.address, PF_X);
  const auto semaphore = file.offset_of(site.semaphore, PF_W);
  if (!offset || (site.semaphore != 0 && !semaphore))
    throw Error(
        fmt::format("{} is at an address that {} doesn't load", site.label, site.file->path()));
  // The kernel's syntax has no way to quote a path, and the file may have none any more.
  std::string text = fmt::format("/proc/self/fd/{}:{:#x}", file.descriptor(), *offset);
  if (site.semaphore != 0) text += fmt::format("({:#x})", semaphore.value_or(0));
  text += fmt::format(" site=\\{}:u32", number);
  std::string texts;
  for (std::size_t at = 0; at < site.values.size(); ++at) {
    text += fmt::format(" v{}={}:x64", at, site.values[at].place);
    if (is_text(site.values[at]))
      texts += fmt::format(" t{}=+0({}):string", at, site.values[at].place);
  }
  return text + texts;
}

}  // namespace

std::uint64_t ProbeHit::number(std::size_t value) const {
  return format_.fields.at(kFirstValueField + value).number_in(raw_) >> site_.values[value].shift;
}

bool ProbeHit::append_values(std::size_t first, std::size_t end, base::ByteBuffer& fields) const {
  bool is_whole = true;
  std::size_t next_text = kFirstValueField + site_.values.size() +
                          static_cast<std::size_t>(
                              std::ranges::count_if(std::span(site_.values).first(first), is_text));
  for (std::size_t at = first; at < std::min(end, site_.values.size()); ++at) {
    const ProbeValue& value = site_.values[at];
    const std::uint64_t bits = number(at);
    if (!is_text(value)) {
      put_number(fields, bits, value.field.size);
      continue;
    }
    // The kernel gives not even the end of a string that it can't read or that is over a page long.
    const TraceField& field = format_.fields.at(next_text++);
    const std::string_view text = field.text_in(raw_);
    constexpr std::size_t kNearlyAPage = 3900;
    const bool is_cut = bits != 0 && (field.bytes_in(raw_).empty() || text.size() > kNearlyAPage);
    fields.put(bits == 0 ? kLengthNull
                         : static_cast<std::uint32_t>(text.size()) | (is_cut ? kLengthCut : 0));
    if (bits != 0) fields.append(text);
    is_whole = is_whole && !is_cut;
  }
  return is_whole;
}

Uprobes::Uprobes(Recording& recording) : tracer_(recording.shared<KernelTracer>()) {
  tracer_.tracefs().prepare_probes();
  tracer_.tasks().record_exits();
}

std::size_t Uprobes::add_site(ProbeSite site) {
  sites_.push_back({std::move(site)});
  return sites_.size() - 1;
}

// Each tracepoint takes a descriptor for each thread and CPU, so sites share one wherever they can.
void Uprobes::define_new_sites() {
  std::map<std::tuple<const ProbedFile*, bool, std::string>, std::vector<std::string>> alike;
  for (std::size_t number = 0; number < sites_.size(); ++number) {
    if (std::exchange(sites_[number].is_defined, true)) continue;
    const ProbeSite& site = sites_[number].site;
    std::string shapes;
    for (const ProbeValue& value : site.values) shapes += is_text(value) ? 't' : 'n';
    alike[{site.file, site.opens_span, shapes}].push_back(definition_of(site, number));
  }
  for (const auto& [key, definitions] : alike) {
    const TraceFormat format = tracer_.tracefs().add_probes(definitions);
    events_.push_back({std::get<0>(key), std::get<1>(key), format.id});
    formats_.emplace(format.id, format);
  }
}

void Uprobes::follow(const Target& target, const std::vector<ProbedFile*>& files) {
  define_new_sites();
  Feed feed{
      .tap = this, .number = 0, .attributes = probe_attributes, .losses = Tasks::Writer::probes};
  // With the begins last, no span is seen to begin and never end.
  for (const bool opens_span : {false, true}) {
    for (const Event& event : events_) {
      if (event.opens_span == opens_span && std::ranges::count(files, event.file) != 0)
        feed.tracepoints.push_back({event.id});
    }
  }
  if (!tracer_.follow(target, feed)) return;
  if ((tracer_.events_of(feed).attributes().sample_type & PERF_SAMPLE_READ) != 0) return;
  // In an older kernel, the children of a task that has an event of its own are not swapped either.
  perf_event_attr own = switch_attributes();
  own.read_format = 0;
  for (const int tid : threads_of(target.pid))
    not_inherited_.emplace_back(
        static_cast<int>(::syscall(SYS_perf_event_open, &own, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  safe_parents_.insert(static_cast<std::uint32_t>(target.pid));
}

void Uprobes::observe(const PerfMessage& message, Sink& /*sink*/) {
  const auto* const fork = std::get_if<PerfFork>(&message.what);
  if (fork == nullptr || safe_parents_.empty() || fork->parent_pid == message.pid ||
      safe_parents_.contains(fork->parent_pid) || std::exchange(has_warned_of_forks_, true)) {
    return;
  }
  base::say(
      "a child of a child has started. Before Linux 6.12, the probes of such processes may stop "
      "firing when another of them ends; attach to them with --pid or --children");
}

void Uprobes::take(const PerfMessage& message, Sink& sink) {
  if (std::holds_alternative<PerfLost>(message.what)) return on_hits_lost();
  const auto* const trace = std::get_if<PerfTrace>(&message.what);
  const ByteView raw = trace != nullptr ? trace->raw() : ByteView();
  const auto format = formats_.find(TraceFormat::id_in(raw));
  if (format == formats_.end()) return;
  const std::size_t number = format->second.fields.at(kSiteField).number_in(raw);
  Site& site = sites_.at(number);
  count_hit(site, message.time);
  on_hit(moment_of(message), number, ProbeHit(site.site, format->second, raw), sink);
}

void Uprobes::count_hit(Site& site, std::int64_t time) {
  if (time - site.counted_since > kHotWithin) {
    site.counted_since = time;
    site.hits = 0;
  }
  if (++site.hits != kHotHits || !said_to_be_hot_.insert(site.site.label).second) return;
  const auto rate =
      kHotHits * 1'000'000'000 /
      static_cast<std::uint64_t>(std::max<std::int64_t>(time - site.counted_since, 1));
  base::say(fmt::format(
      "the probe on {} is hit about {} times a second. Each hit stops the thread for microseconds, "
      "so this slows the program and lengthens its spans. Probe something that runs less often",
      site.site.label, base::count_text(rate / 1000 * 1000)));
}

DoctorLine examine_uprobes() {
  try {
    Tracefs().prepare_probes();
    return {"probes", "ok", "--probe and --usdt"};
  } catch (const Error& error) {
    return {"probes", "no", fmt::format("--probe and --usdt: {}", error.what()),
            "the least that will do is CAP_PERFMON, with tracefs mounted and its uprobe_events "
            "writable; mounting it takes CAP_SYS_ADMIN"};
  }
}

}  // namespace lookback::sources
