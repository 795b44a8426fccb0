#include "sources/branches/step_log.hpp"

#include <array>

#include "sources/perf/system.hpp"

namespace lookback::sources {

struct StepLog::Entry {
  enum class What : std::uint32_t { branch, mapping, name, change, exit, note };

  What what;
  Thread thread{};
  std::array<std::uint64_t, 4> numbers{};
  std::int64_t time = monotonic_now();
  std::size_t text_size = 0;  // it follows
};

void StepLog::add(Entry entry, std::string_view text) {
  entry.text_size = text.size();
  bytes_.put(entry);
  bytes_.append(text);
}

void StepLog::add_branch(Thread thread, const PerfBranch& branch) {
  add({Entry::What::branch,
       thread,
       {branch.from, branch.to, static_cast<std::uint64_t>(branch.kind)}});
}

void StepLog::add_mapping(Thread thread, const symbols::Mapping& mapping) {
  add({Entry::What::mapping,
       thread,
       {mapping.start, mapping.end - mapping.start, mapping.file_offset, mapping.file.inode}},
      mapping.file.path);
}

void StepLog::add_name(Thread thread, std::string_view name, bool by_exec) {
  add({Entry::What::name, thread, {by_exec ? 1U : 0U}}, name);
}

void StepLog::add_sleep(Thread thread, std::int64_t since) {
  add({Entry::What::change, thread, {1}, since});
  add({Entry::What::change, thread, {0}});
}

void StepLog::add_exit(Thread thread) { add({Entry::What::exit, thread}); }

void StepLog::add_note(std::string_view text) {
  if (notes_.emplace(text).second) add({Entry::What::note}, text);
}

void StepLog::decode(ByteView bytes, std::vector<PerfMessage>& messages,
                     std::vector<std::string>& notes) {
  while (bytes.size() >= sizeof(Entry)) {
    Entry entry{.what = {}, .time = 0};
    std::memcpy(static_cast<void*>(&entry), bytes.data(), sizeof entry);
    bytes = bytes.subspan(sizeof entry);
    if (entry.text_size > bytes.size()) return;
    std::string text(base::text_of(bytes.first(entry.text_size)));
    bytes = bytes.subspan(entry.text_size);
    PerfMessage message{entry.time, static_cast<std::uint32_t>(entry.thread.pid),
                        static_cast<std::uint32_t>(entry.thread.tid)};
    const auto [first, second, third, fourth] = entry.numbers;
    switch (entry.what) {
      case Entry::What::branch:
        message.what = PerfSample{.branches = {{first, second, static_cast<BranchKind>(third)}}};
        break;
      case Entry::What::mapping:
        message.what = PerfMapping{first, second, third, fourth, {}, std::move(text)};
        break;
      case Entry::What::name:
        message.what = PerfName{std::move(text), first != 0};
        break;
      case Entry::What::change:
        message.what = PerfSwitch{.out = first != 0};
        break;
      case Entry::What::exit:
        break;
      case Entry::What::note:
        notes.push_back(std::move(text));
        continue;
    }
    messages.push_back(std::move(message));
  }
}

}  // namespace lookback::sources
