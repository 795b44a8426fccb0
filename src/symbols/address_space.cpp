#include "symbols/address_space.hpp"

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "symbols/frame_pointers.hpp"

namespace lookback::symbols {
namespace {

// This is more frames than fit the largest copy of a stack, so only damaged tables that form a loop
// reach it.
constexpr int kMaxSteps = 8192;

}  // namespace

std::optional<FileIdentity> module_file_of(const Mapping& mapping) {
  FileIdentity file = mapping.file;
  const std::string_view path = file.path;
  const bool is_anonymous = path.starts_with("//") || path.starts_with("/memfd:") ||
                            path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage");
  if (path != "[vdso]" && (!path.starts_with('/') || is_anonymous)) return std::nullopt;
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) file.path.resize(path.size() - kMark.size());
  return file;
}

std::vector<Mapping> read_mappings(std::uint32_t pid) {
  std::vector<Mapping> mappings;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping{.file = {.pid = pid, .mapped = std::chrono::system_clock::now()}};
    std::istringstream words(line);
    char dash = 0;
    std::string access;
    std::string device;
    words >> std::hex >> mapping.start >> dash >> mapping.end >> access >> mapping.file_offset >>
        device >> std::dec >> mapping.file.inode;
    if (!words || access.find('x') == std::string::npos) continue;
    std::getline(words >> std::ws, mapping.file.path);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

AddressSpace::AddressSpace(Modules& modules, std::uint32_t pid,
                           std::chrono::system_clock::time_point born)
    : modules_(&modules), jit_(std::make_shared<JitMap>(pid, born)) {}

void AddressSpace::map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  // Splits the regions that reach across either end, and then drops all between.
  for (const std::uint64_t edge : {mapping.start, mapping.end}) {
    const auto after = regions_.lower_bound(edge);
    if (after == regions_.begin() || std::prev(after)->second.end <= edge) continue;
    Region& across = std::prev(after)->second;
    regions_[edge] = across;
    across.end = edge;
  }
  regions_.erase(regions_.lower_bound(mapping.start), regions_.lower_bound(mapping.end));
  const std::optional<FileIdentity> file = module_file_of(mapping);
  regions_[mapping.start] = {.end = mapping.end,
                             .bias = mapping.start - mapping.file_offset,
                             .module = file ? &modules_->find(*file) : nullptr};
}

const AddressSpace::Region* AddressSpace::region_at(std::uint64_t address) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin() || address >= std::prev(after)->second.end) return nullptr;
  return &std::prev(after)->second;
}

std::vector<const Frame*> AddressSpace::frames_at(std::uint64_t address) {
  const Region* const region = region_at(address);
  if (region == nullptr) return {};
  if (region->module == nullptr) return {&jit_->frame_at(address)};
  const auto frames = region->module->frames_at(region->linked(address));
  return {frames.begin(), frames.end()};
}

// A module's data follows its code.
std::string AddressSpace::variable_at(std::uint64_t address) {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return {};
  const auto& [start, region] = *std::prev(after);
  const SymbolTable* const table = region.module != nullptr ? region.module->symbols() : nullptr;
  return table != nullptr ? table->variable_at(region.linked(start) + (address - start)) : "";
}

void AddressSpace::append_frames(const Region& region, std::uint64_t pc,
                                 std::vector<const Frame*>& frames) {
  if (region.module == nullptr) return frames.push_back(&jit_->frame_or_placeholder_at(pc));
  const auto here = region.module->frames_at(region.linked(pc));
  frames.insert(frames.end(), here.begin(), here.end());
}

bool AddressSpace::unwind(Registers registers, const StackCopy& stack,
                          std::vector<const Frame*>& frames) {
  const std::uint64_t first_frame = registers.values[Registers::kFramePointer];
  Step step = Step::interrupted;
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    // A return address may be in the next line or function; the byte before it is in the call.
    const bool is_interrupted = step != Step::caller;
    const std::uint64_t pc = registers.pc - (is_interrupted ? 0 : 1);
    const Region* const region = region_at(pc);
    if (region == nullptr) return false;
    append_frames(*region, pc, frames);
    if (region->module == nullptr) {
      step = step_by_frame_pointer(stack, registers);
    } else if (region->module->lacks_tables_for(region->linked(pc))) {
      step = step_without_tables(*region, is_interrupted, stack, registers, frames);
    } else {
      step = region->module->step(region->linked(pc), stack, registers);
    }
    if (step == Step::failed) {
      const std::uint64_t frame = registers.values[Registers::kFramePointer];
      append_callers(pc, return_addresses_from(stack, first_frame, frame), frames);
    }
    if (step == Step::outermost || step == Step::failed) break;
  }
  return step == Step::outermost;
}

Step AddressSpace::step_without_tables(const Region& region, bool is_interrupted,
                                       const StackCopy& stack, Registers& registers,
                                       std::vector<const Frame*>& frames) {
  static const Frame& gap = intern(Frame{.function = "[unknown]"});
  const std::uint64_t pc = registers.pc - (is_interrupted ? 0 : 1);
  // A leaf needs no frame, and no function has one at its first and last instruction.
  std::uint64_t& top = registers.values[Registers::kStackPointer];
  const std::uint64_t word = is_interrupted ? stack.word_at(top).value_or(0) : 0;
  if (region_at(word) == &region &&
      returns_from(*region.module, region.linked(pc), region.linked(word))) {
    registers.pc = word;
    top += sizeof word;
    return Step::caller;
  }
  Registers caller = registers;
  if (step_by_frame_pointer(stack, caller) == Step::failed || region_at(caller.pc) == nullptr) {
    return Step::failed;
  }
  if (!keeps_frame_pointer(region, pc)) frames.push_back(&gap);
  registers = caller;
  return Step::caller;
}

// Generated code does so by convention, and so do a JIT compiler's built-in stubs.
bool AddressSpace::keeps_frame_pointer(const Region& region, std::uint64_t pc) const {
  if (region.module == nullptr) return true;
  const std::uint64_t address = region.linked(pc);
  if (!region.module->lacks_tables_for(address)) {
    return region.module->keeps_frame_pointer_at(address);
  }
  return has_set_frame_pointer(*region.module, address) || jit_->has_names();
}

// Each return address is only as good as the frame pointer of the function before it.
void AddressSpace::append_callers(std::uint64_t pc, std::span<const std::uint64_t> return_addresses,
                                  std::vector<const Frame*>& frames) {
  const Region* region = region_at(pc);
  for (const std::uint64_t return_address : return_addresses) {
    if (!keeps_frame_pointer(*region, pc)) return;
    pc = (return_address & kAddressMask) - 1;
    region = region_at(pc);
    if (region == nullptr) return;
    append_frames(*region, pc, frames);
  }
}

std::vector<Variable> AddressSpace::find_variable(const std::vector<Mapping>& mappings,
                                                  std::string_view name) {
  Modules modules;
  for (const Mapping& mapping : mappings) {
    const std::optional<FileIdentity> file = module_file_of(mapping);
    if (!file) continue;
    Module& module = modules.find(*file);
    if (module.symbols() == nullptr) continue;
    std::vector<Variable> found = module.symbols()->variables_named(name);
    const std::uint64_t bias = mapping.start - module.address_of(mapping.file_offset);
    for (Variable& variable : found) variable.address += bias;
    if (!found.empty()) return found;
  }
  return {};
}

}  // namespace lookback::symbols
