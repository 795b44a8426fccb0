#include "runtime/code_modules.hpp"

#include <algorithm>
#include <climits>

#include <lookback/detail/modules.hpp>

#include "runtime/system.hpp"

namespace lookback::runtime {
namespace {

using CodeHead = detail::modules::Head;
using CodeModule = detail::modules::Module;

char program_path[PATH_MAX];
std::atomic<std::size_t> program_path_size;

bool consists_of(ring::Bytes body, std::span<const ring::Bytes> parts) noexcept {
  ring::Untrusted stored(body);
  for (const ring::Bytes part : parts) {
    const ring::Bytes same = stored.take_bytes(part.size());
    if (!same.empty() && std::memcmp(same.data(), part.data(), part.size()) != 0) return false;
  }
  return stored.sound() && stored.empty();
}

// The cache saves hashing the path for each record.
const ring::Entry* entry_for(Process& process, const CodeModule& module) noexcept {
  const std::string_view path = path_of(module);
  const CodeHead head{module.start, module.end, module.bias,
                      static_cast<std::uint32_t>(module.build_id.size()),
                      static_cast<std::uint32_t>(path.size())};
  const ring::Bytes parts[] = {std::as_bytes(std::span(&head, 1)), ring::bytes_of(module.build_id),
                               ring::bytes_of(path)};
  const ring::Catalog catalog = process.catalog();
  auto& cached = process.code_modules[(module.start >> 12) % std::size(process.code_modules)];
  const ring::Entry* entry = catalog.at(cached.load());
  if (entry != nullptr && consists_of(catalog.body_of(*entry), parts)) return entry;
  entry = catalog.intern(ring::EntryKind::module, [&](ring::Packer& out) {
    for (const ring::Bytes part : parts) out.put_bytes(part);
  });
  if (entry != nullptr) cached.store(catalog.offset_of(*entry));
  return entry;
}

}  // namespace

std::string_view path_of(const CodeModule& module) noexcept {
  if (!module.name.empty()) return module.name;
  if (const std::size_t size = program_path_size.load(); size != 0) return {program_path, size};
  const auto* const as_run = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return as_run != nullptr ? as_run : "";
}

void note_program_path() noexcept {
  if (program_path_size.load() != 0) return;
  const long size =
      syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program_path, sizeof program_path);
  if (size > 0) program_path_size.store(static_cast<std::size_t>(size));
}

std::size_t describe_code(Process& process, std::span<const std::uint64_t> addresses,
                          std::span<ring::EntryOffset> entries) noexcept {
  std::size_t count = 0;
  if constexpr (detail::modules::kTakesNoLock) {
    CodeModule module;
    for (const std::uint64_t address : addresses) {
      if (address > module.start && address <= module.end) continue;
      module = detail::modules::module_at(address - 1);
      const ring::Entry* const entry = module.end != 0 ? entry_for(process, module) : nullptr;
      if (entry == nullptr || count == entries.size()) break;
      const ring::EntryOffset offset = process.catalog().offset_of(*entry);
      if (std::ranges::count(entries.first(count), offset) == 0) entries[count++] = offset;
    }
  }
  return count;
}

}  // namespace lookback::runtime
