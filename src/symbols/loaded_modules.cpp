#include "symbols/loaded_modules.hpp"

#include <algorithm>

#include <lookback/detail/modules.hpp>

#include "base/bytes.hpp"
#include "symbols/names.hpp"

namespace lookback::symbols {

LoadedModules::LoadedModules(Modules& modules, ByteView list, std::uint32_t pid, Time loaded) {
  using detail::modules::Head;
  while (list.size() >= sizeof(Head)) {
    const auto head = base::load<Head>(list.data());
    list = list.subspan(sizeof head);
    if (std::size_t{head.build_id_size} + head.path_size > list.size()) return;
    const FileIdentity file{
        .path = std::string(base::text_of(list.subspan(head.build_id_size, head.path_size))),
        .build_id = hex_of(list.first(head.build_id_size)),
        .pid = pid,
        .mapped = loaded};
    list = list.subspan(std::size_t{head.build_id_size} + head.path_size);
    loaded_.push_back({head.start, head.end, head.bias, &modules.find(file)});
  }
}

const LoadedModules::Loaded* LoadedModules::module_at(std::uint64_t address) const {
  const auto found = std::find_if(loaded_.begin(), loaded_.end(), [&](const Loaded& loaded) {
    return address >= loaded.start && address < loaded.end;
  });
  return found != loaded_.end() ? &*found : nullptr;
}

std::span<const Frame* const> LoadedModules::frames_at(std::uint64_t address) const {
  const Loaded* const loaded = module_at(address);
  if (loaded == nullptr) return {};
  return loaded->module->frames_at(address - loaded->bias);
}

bool LoadedModules::append_frames(std::span<const std::uint64_t> addresses,
                                  std::vector<const Frame*>& frames) const {
  for (const std::uint64_t address : addresses) {
    const auto here = frames_at(address);
    if (here.empty()) return false;
    frames.insert(frames.end(), here.begin(), here.end());
  }
  return true;
}

std::string_view LoadedModules::caller_at(std::uint64_t address) const {
  for (const Frame* frame : frames_at(address)) {
    if (!is_library_wrapper(frame->function)) return frame->function;
  }
  return {};
}

std::string LoadedModules::variable_at(std::uint64_t address) const {
  const Loaded* const loaded = module_at(address);
  const SymbolTable* const table = loaded != nullptr ? loaded->module->symbols() : nullptr;
  return table != nullptr ? table->variable_at(address - loaded->bias) : std::string();
}

std::vector<std::uint64_t> addresses_in(ByteView bytes) {
  std::vector<std::uint64_t> addresses(bytes.size() / sizeof(std::uint64_t));
  for (std::size_t at = 0; at < addresses.size(); ++at) {
    addresses[at] = base::load<std::uint64_t>(&bytes[at * sizeof(std::uint64_t)]);
  }
  return addresses;
}

}  // namespace lookback::symbols
