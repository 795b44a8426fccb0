#include "capture/code_names.hpp"

#include <algorithm>
#include <mutex>

#include "model/bytes.hpp"
#include "ring/encoding.hpp"
#include "symbols/address_space.hpp"
#include "symbols/loaded_modules.hpp"

namespace lookback::capture {
namespace {

// One for all buffers, since most processes have the same libraries.
struct SharedModules {
  std::mutex mutex;
  symbols::Modules modules;
};

SharedModules& shared_modules() {
  // Never destroyed: another thread may be reading when the program exits.
  static auto* const shared = new SharedModules;
  return *shared;
}

// The sound ones among the entries at these offsets, one after another.
std::vector<std::byte> copy_modules(const ring::Catalog& catalog, ring::Untrusted offsets) {
  std::vector<std::byte> list;
  const std::uint32_t used = catalog.header().catalog_used.load();
  while (!offsets.empty()) {
    const auto offset = offsets.take<ring::EntryOffset>();
    const ring::Entry* const entry =
        static_cast<std::uint32_t>(offset) < used ? catalog.at(offset) : nullptr;
    if (entry == nullptr || entry->kind != ring::EntryKind::module || entry->size > used) continue;
    const ring::Bytes body = catalog.body_of(*entry);
    const std::size_t start = list.size();
    list.insert(list.end(), body.begin(), body.end());
    ring::Packer hashed;
    hashed.put_bytes(std::span(list).subspan(start));
    if (hashed.hash() != entry->hash) list.resize(start);
  }
  return list;
}

// What a call site's macro expands to.
bool is_ours(const Frame* frame) {
  return frame->function.starts_with("lookback::detail::") ||
         frame->function.starts_with("lookback_detail_");
}

}  // namespace

const Stack* CodeNames::stack_of(ByteView addresses, ByteView modules) {
  if (buffer_ == nullptr) return nullptr;
  key_.assign(model::text_of(modules)).append(model::text_of(addresses));
  const auto [entry, is_new] = known_.try_emplace(key_, nullptr);
  if (is_new) entry->second = look_up(addresses, modules);
  return entry->second;
}

CodeNames::Place CodeNames::block_at(std::string_view module, std::uint64_t offset) const {
  const auto take_word = [&module] {
    const std::string_view word = module.substr(0, module.find(' '));
    module.remove_prefix(std::min(word.size() + 1, module.size()));
    return std::string(word);
  };
  Place place{offset + std::strtoull(take_word().c_str(), nullptr, 16)};
  symbols::FileIdentity file{.build_id = take_word(),
                             .pid = buffer_ != nullptr ? buffer_->identity().pid : 0};
  file.path = module;
  if (file.path.empty()) return place;
  const std::scoped_lock lock(shared_modules().mutex);
  // The offset is where the hook returns to, which may be in the next line.
  const auto frames = shared_modules().modules.find(file).frames_at(offset - 1);
  place.frames.assign(frames.begin(), frames.end());
  return place;
}

const Stack* CodeNames::look_up(ByteView addresses, ByteView modules) const {
  ring::Untrusted offsets(modules);
  offsets.take<std::uint32_t>();
  // `caller` is one address, and `stack` has a length in front.
  ring::Untrusted values(addresses);
  const bool is_cut = addresses.size() != sizeof(std::uint64_t) &&
                      (values.take<std::uint32_t>() & ring::kLengthCut) != 0;
  std::vector<std::uint64_t> calls = symbols::addresses_in(values.rest());
  // A return address may be in the next line or function; the byte before it is in the call.
  for (std::uint64_t& address : calls) --address;

  const std::scoped_lock lock(shared_modules().mutex);
  // The buffer may be from another machine, so only a build id shows that a file is the right one.
  const symbols::LoadedModules loaded(shared_modules().modules,
                                      copy_modules(buffer_->catalog(), offsets),
                                      buffer_->identity().pid, Time{});
  std::vector<const Frame*> frames;
  const bool is_whole = loaded.append_frames(calls, frames);
  if (const auto site = std::ranges::find_if_not(frames, is_ours); site != frames.end()) {
    frames.erase(frames.begin(), site);
  }
  return symbols::stack_of(frames, is_cut || !is_whole);
}

}  // namespace lookback::capture
