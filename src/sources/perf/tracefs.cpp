#include "sources/perf/tracefs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#if LOOKBACK_HAS_TRACEEVENT
extern "C" {
#include <traceevent/event-parse.h>
}
#endif

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

base::Descriptor descriptor_of(long result) { return base::Descriptor(static_cast<int>(result)); }

base::Descriptor open_root() {
  for (const char* const path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    base::Descriptor root(::open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (struct statfs status{};
        root && fstatfs(root.get(), &status) == 0 && status.f_type == TRACEFS_MAGIC) {
      return root;
    }
  }
  // <linux/mount.h> has these, but clashes with libc's headers.
  constexpr unsigned kCloseOnExec = 1;
  constexpr unsigned kCreate = 6;
  const base::Descriptor setup = descriptor_of(::syscall(SYS_fsopen, "tracefs", kCloseOnExec));
  if (!setup || ::syscall(SYS_fsconfig, setup.get(), kCreate, nullptr, nullptr, 0) != 0) return {};
  return descriptor_of(::syscall(SYS_fsmount, setup.get(), kCloseOnExec, 0));
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// A pid means something only in its own namespace.
std::string group_prefix() {
  struct stat space {};
  ::stat("/proc/self/ns/pid", &space);
  return fmt::format("lookback_{}_", space.st_ino);
}

#if LOOKBACK_HAS_TRACEEVENT
TraceField field_from(const tep_format_field& parsed) {
  using Is = TraceField::Is;
  const auto has = [&parsed](unsigned long flag) { return (parsed.flags & flag) != 0; };
  const auto size = static_cast<std::size_t>(parsed.size);
  const bool is_scalar = !has(TEP_FIELD_IS_ARRAY) && !has(TEP_FIELD_IS_DYNAMIC) && size <= 8 &&
                         std::has_single_bit(size);
  const std::string_view type = parsed.type;
  // libtraceevent takes an array of any kind of byte for a string, such as an IP address.
  const bool is_text = has(TEP_FIELD_IS_STRING) && type.find("char") != std::string_view::npos &&
                       type.find("unsigned") == std::string_view::npos;
  return {.name = parsed.name,
          .is = is_text                                  ? Is::text
                : !is_scalar                             ? Is::array
                : has(TEP_FIELD_IS_POINTER) && size == 8 ? Is::pointer
                                                         : Is::number,
          .offset = static_cast<std::size_t>(parsed.offset),
          .size = size,
          .element_size = is_scalar ? size : parsed.elementsize,
          .is_signed = has(TEP_FIELD_IS_SIGNED),
          .is_elsewhere = has(TEP_FIELD_IS_DYNAMIC),
          .is_relative = type.starts_with("__rel_loc")};
}

bool parse_format(const std::string& text, TraceFormat& format) {
  const std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser(tep_alloc(), tep_free);
  tep_set_long_size(parser.get(), sizeof(long));
  // How the kernel would print it is of no use here, and often needs its symbols.
  const std::string layout = text.substr(0, text.find("print fmt:")) + "print fmt: \"\"\n";
  tep_event* event = nullptr;
  if (tep_parse_format(parser.get(), &event, layout.data(), layout.size(), "") !=
      TEP_ERRNO__SUCCESS)
    return false;
  format.id = static_cast<std::uint16_t>(event->id);
  for (const tep_format_field* at = event->format.fields; at != nullptr; at = at->next)
    format.fields.push_back(field_from(*at));
  return true;
}
#else
bool parse_format(const std::string& /*text*/, TraceFormat& /*format*/) { return false; }
#endif

std::uint64_t number_at(ByteView raw, std::size_t offset, std::size_t size) {
  std::uint64_t number = 0;
  if (offset + size > raw.size()) return 0;
  if (size == sizeof number) return base::load<std::uint64_t>(&raw[offset]);
  for (std::size_t at = std::min(size, sizeof number); at != 0; --at)
    number = number << 8 | std::to_integer<std::uint64_t>(raw[offset + at - 1]);
  return number;
}

}  // namespace

std::uint64_t TraceField::number_in(ByteView raw, std::size_t element) const {
  return number_at(raw, offset + element * element_size, element_size);
}

ByteView TraceField::bytes_in(ByteView raw) const {
  std::size_t start = offset;
  std::size_t length = size;
  if (is_elsewhere) {
    start = number_at(raw, offset, 2) + (is_relative ? offset + size : 0);
    length = number_at(raw, offset + 2, 2);
  }
  return start + length <= raw.size() ? raw.subspan(start, length) : ByteView();
}

std::string_view TraceField::text_in(ByteView raw) const {
  const std::string_view text = base::text_of(bytes_in(raw));
  return text.substr(0, text.find('\0'));
}

std::uint16_t TraceFormat::id_in(ByteView raw) {
  return static_cast<std::uint16_t>(number_at(raw, 0, 2));
}

std::uint32_t TraceFormat::kernel_tid_in(ByteView raw) {
  return static_cast<std::uint32_t>(number_at(raw, 4, 4));
}

TraceFormat::Context TraceFormat::context_in(ByteView raw) {
  constexpr std::uint64_t kInInterrupt = 0x08 | 0x40;
  constexpr std::uint64_t kInSoftInterrupt = 0x10;
  const std::uint64_t flags = number_at(raw, 2, 1);
  if ((flags & kInInterrupt) != 0) return Context::interrupt;
  return (flags & kInSoftInterrupt) != 0 ? Context::soft_interrupt : Context::thread;
}

const TraceField& TraceFormat::field(std::string_view key) const {
  const auto found = std::ranges::find(fields, key, &TraceField::name);
  if (found == fields.end())
    throw Error(fmt::format("this kernel's tracepoint {} has no field '{}'", name, key));
  return *found;
}

Tracefs::Tracefs() : root_(open_root()) {
  if (LOOKBACK_HAS_TRACEEVENT == 0)
    throw Error("this build of Lookback has no libtraceevent, and so can't read tracepoints");
  if (!root_ || ::faccessat(root_.get(), "available_events", R_OK, AT_EACCESS) != 0) {
    throw Error(
        "the kernel's tracepoints are out of reach: they need root, or else CAP_PERFMON and a "
        "readable /sys/kernel/tracing");
  }
}

Tracefs::~Tracefs() {
  for (const std::string& name : added_) command("-:" + name);
}

std::string Tracefs::path_of(std::string_view file) const {
  return fmt::format("/proc/self/fd/{}/{}", root_.get(), file);
}

std::vector<std::string> Tracefs::tracepoints() const {
  std::vector<std::string> names;
  std::ifstream list(path_of("available_events"));
  for (std::string name; std::getline(list, name);) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

TraceFormat Tracefs::format_of(const std::string& name) const {
  std::string folder = name;
  std::ranges::replace(folder, ':', '/');
  TraceFormat format{name};
  if (!parse_format(contents_of(path_of("events/" + folder + "/format")), format))
    throw Error(fmt::format("this kernel has no tracepoint {}, or its format can't be read", name));
  return format;
}

int Tracefs::command(const std::string& line) const {
  return ::write(probe_list_.get(), line.data(), line.size()) < 0 ? errno : 0;
}

void Tracefs::prepare_probes() {
  if (probe_list_) return;
  // With O_TRUNC, the kernel would remove everybody's probes.
  probe_list_ =
      base::Descriptor(::openat(root_.get(), "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!probe_list_ && errno == ENOENT) throw Error("this kernel has no uprobes");
  if (!probe_list_) base::fail("probes need root, to write to the kernel's uprobe_events");
  group_ = group_prefix() + std::to_string(getpid());
  const std::string start = "p:" + group_prefix();
  std::set<std::string> stale;
  std::ifstream list(path_of("uprobe_events"));
  for (std::string line; std::getline(list, line);) {
    if (!line.starts_with(start)) continue;
    const auto pid = static_cast<int>(std::strtol(line.c_str() + start.size(), nullptr, 10));
    if (pid == getpid() || !is_running(pid)) stale.insert(line.substr(2, line.find(' ') - 2));
  }
  for (const std::string& name : stale) command("-:" + name);
}

TraceFormat Tracefs::add_probes(const std::vector<std::string>& places) {
  prepare_probes();
  const std::string event = fmt::format("p{}", added_.size());
  const std::string& name = added_.emplace_back(group_ + '/' + event);
  for (const std::string& place : places) {
    if (const int error = command(fmt::format("p:{} {}", name, place)))
      base::fail(fmt::format("the kernel refuses the probe '{}'", place), error);
  }
  return format_of(group_ + ':' + event);
}

}  // namespace lookback::sources
