#include "symbols/address_space.hpp"

#include <fstream>
#include <sstream>

#include <fmt/format.h>

namespace lookback::symbols {
namespace {

// More than fit the largest copy of a stack. Only damaged tables lead round in a circle.
constexpr int kMaxSteps = 8192;

bool names_a_module(std::string_view path) {
  const bool is_anonymous = path.starts_with("//") || path.starts_with("/memfd:") ||
                            path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage");
  return path == "[vdso]" || (path.starts_with('/') && !is_anonymous);
}

FileIdentity without_deleted_mark(FileIdentity file) {
  constexpr std::string_view kMark = " (deleted)";
  if (file.path.ends_with(kMark)) file.path.resize(file.path.size() - kMark.size());
  return file;
}

}  // namespace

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

const Stack* stack_of(std::span<const Frame* const> frames, bool truncated) {
  const Stack* stack = nullptr;
  for (std::size_t at = frames.size(); at > 0; --at) {
    stack = &intern(Stack{.frame = frames[at - 1], .caller = stack, .truncated = truncated});
  }
  return stack;
}

AddressSpace::AddressSpace(Modules& modules, std::uint32_t pid,
                           std::chrono::system_clock::time_point born)
    : modules_(&modules), jit_(pid, born) {}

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
  regions_[mapping.start] = {.end = mapping.end,
                             .bias = mapping.start - mapping.file_offset,
                             .module = names_a_module(mapping.file.path)
                                           ? &modules_->find(without_deleted_mark(mapping.file))
                                           : nullptr};
}

const AddressSpace::Region* AddressSpace::region_at(std::uint64_t address) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin() || address >= std::prev(after)->second.end) return nullptr;
  return &std::prev(after)->second;
}

std::vector<const Frame*> AddressSpace::frames_at(std::uint64_t address) {
  const Region* const region = region_at(address);
  if (region == nullptr) return {};
  if (region->module == nullptr) return {&jit_.frame_at(address)};
  const auto frames = region->module->frames_at(region->module->address_of(address - region->bias));
  return {frames.begin(), frames.end()};
}

bool AddressSpace::unwind(Registers registers, const StackCopy& stack,
                          std::vector<const Frame*>& frames) {
  Step step = Step::interrupted;
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    // A return address may be in the next line or function; the byte before it is in the call.
    const std::uint64_t pc = registers.pc - (step == Step::caller ? 1 : 0);
    const Region* const region = region_at(pc);
    if (region == nullptr) return false;
    if (Module* const module = region->module) {
      const std::uint64_t address = module->address_of(pc - region->bias);
      const auto here = module->frames_at(address);
      frames.insert(frames.end(), here.begin(), here.end());
      step = module->step(address, stack, registers);
      // A JIT compiler's built-in stubs have no tables either, and keep its frame pointers.
      if (step == Step::failed && module->lacks_tables_for(address) && jit_.has_names()) {
        step = step_by_frame_pointer(stack, registers);
      }
    } else {
      frames.push_back(&jit_.frame_at(pc));
      step = step_by_frame_pointer(stack, registers);
    }
    if (step == Step::outermost || step == Step::failed) break;
  }
  return step == Step::outermost;
}

std::vector<Variable> AddressSpace::find_variable(const std::vector<Mapping>& mappings,
                                                  std::string_view name) {
  Modules modules;
  for (const Mapping& mapping : mappings) {
    if (!names_a_module(mapping.file.path)) continue;
    Module& module = modules.find(without_deleted_mark(mapping.file));
    if (module.symbols() == nullptr) continue;
    std::vector<Variable> found = module.symbols()->variables_named(name);
    const std::uint64_t bias = mapping.start - module.address_of(mapping.file_offset);
    for (Variable& variable : found) variable.address += bias;
    if (!found.empty()) return found;
  }
  return {};
}

}  // namespace lookback::symbols
