#include "buffer/code_names.hpp"

#include <algorithm>
#include <mutex>

#include "base/bytes.hpp"
#include "model/stacks.hpp"
#include "ring/encoding.hpp"
#include "symbols/address_space.hpp"
#include "symbols/loaded_modules.hpp"

namespace lookback::buffer {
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

const Stack* CodeNames::stack_of(ByteView addresses, ByteView modules, model::PassingStack& room) {
  return remembered(&CodeNames::look_up, addresses, modules, room);
}

const Stack* CodeNames::walked_stack_of(ByteView addresses, ByteView modules,
                                        model::PassingStack& room) {
  return remembered(&CodeNames::look_up_walked, addresses, modules, room);
}

const Stack* CodeNames::remembered(LookUp find, ByteView addresses, ByteView modules,
                                   model::PassingStack& room) {
  constexpr std::size_t kMostKnown = 8192;
  if (buffer_ == nullptr) return nullptr;
  if (known_.size() == kMostKnown) known_.clear();
  key_.assign(1, find == &CodeNames::look_up ? 'c' : 'w')
      .append(base::text_of(modules))
      .append(base::text_of(addresses));
  const auto [entry, is_new] = known_.try_emplace(key_);
  Named& named = entry->second;
  if (is_new) named = (this->*find)(addresses, modules);
  return pool_ != nullptr ? named.pooled : room.set(named.frames, named.truncated);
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

CodeNames::Named CodeNames::look_up(ByteView addresses, ByteView modules) const {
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
  const symbols::LoadedModules loaded = load(offsets.rest());
  std::vector<const Frame*> frames;
  const bool is_whole = loaded.append_frames(calls, frames);
  if (const auto site = std::ranges::find_if_not(frames, is_ours); site != frames.end()) {
    frames.erase(frames.begin(), site);
  }
  const bool truncated = is_cut || !is_whole;
  return {frames, truncated, pool_ != nullptr ? pool_->add(frames, truncated) : nullptr};
}

CodeNames::Named CodeNames::look_up_walked(ByteView addresses, ByteView modules) const {
  static const Frame& unknown = intern(Frame{.function = "[unknown]", .module = "[unknown]"});
  const std::scoped_lock lock(shared_modules().mutex);
  const symbols::LoadedModules loaded = load(modules);
  Named named;
  for (const std::uint64_t address : symbols::addresses_in(addresses)) {
    named.truncated = address == 0;
    if (named.truncated) break;
    const auto frames = loaded.frames_at(address - 1);
    named.frames.insert(named.frames.end(), frames.begin(), frames.end());
    if (frames.empty() && (named.frames.empty() || named.frames.back() != &unknown))
      named.frames.push_back(&unknown);
  }
  if (pool_ != nullptr) named.pooled = pool_->add(named.frames, named.truncated);
  return named;
}

std::string CodeNames::variable_at(std::uint64_t address, ByteView modules) const {
  if (buffer_ == nullptr) return {};
  const std::scoped_lock lock(shared_modules().mutex);
  return load(modules).variable_at(address);
}

std::string_view CodeNames::function_at(std::uint64_t address, ByteView modules) const {
  if (buffer_ == nullptr) return {};
  const std::scoped_lock lock(shared_modules().mutex);
  return load(modules).caller_at(address - 1);
}

// The buffer may be from another machine, so only a build id shows that a file is the right one.
symbols::LoadedModules CodeNames::load(ByteView offsets) const {
  return {shared_modules().modules, copy_modules(buffer_->catalog(), ring::Untrusted(offsets)),
          buffer_->identity().pid, Time{}};
}

}  // namespace lookback::buffer
