// A branch's stack is the frames of its target and, as their callers, those of its origin. Each
// ends with the first frame that is not inlined.
#include "model/branches.hpp"

#include <fmt/format.h>

#include <lookback/detail/code.hpp>
#include <lookback/value.hpp>

#include "base/bytes.hpp"

namespace lookback {
namespace {

constexpr std::array<std::string_view, 6> kBranchKindNames{"unknown", "jump",   "call",
                                                           "return",  "signal", "block"};

const Stack* take_branch_end(const Stack* at, BranchEnd& end) {
  if (at == nullptr) return nullptr;
  const Frame* const innermost = at->frame;
  while (at->frame->inlined && at->caller != nullptr) at = at->caller;
  if (!innermost->function.empty()) {
    end.frame = innermost;
    end.function = at->frame;
  }
  return at->caller;
}

}  // namespace

Branch branch_of(const Record& branch) {
  Branch result;
  for (const Value value : fields_of(branch)) {
    const std::uint64_t number = value.as_unsigned();
    if (value.key() == "from") result.from.address = number;
    if (value.key() == "to") result.to.address = number;
    if (value.key() == "how" && number < kBranchKindNames.size()) {
      result.kind = static_cast<BranchKind>(number);
    }
  }
  take_branch_end(take_branch_end(branch.stack, result.to), result.from);
  return result;
}

namespace model {

const EventType& branch_type() {
  static const EventType& type = []() -> const EventType& {
    Field how{.key = "how", .size = 1};
    for (const std::string_view name : kBranchKindNames) {
      how.labels.push_back({std::string(name), static_cast<std::int64_t>(how.labels.size())});
    }
    return intern(EventType{.name = std::string(detail::code::kBranchName),
                            .kind = Kind::branch,
                            .level = Level::debug,
                            .fields = {{.key = "from", .shape = Shape::pointer, .size = 8},
                                       {.key = "to", .shape = Shape::pointer, .size = 8},
                                       how},
                            .has_stack = true});
  }();
  return type;
}

BranchFields branch_fields(std::uint64_t from, std::uint64_t to, BranchKind kind) {
  BranchFields fields;
  base::store(base::store(base::store(fields.data(), from), to), kind);
  return fields;
}

const Stack* branch_stack(std::span<const Frame* const> from, std::span<const Frame* const> to) {
  static const Frame* const kNowhere = &intern(Frame{});
  const Stack* stack = nullptr;
  for (auto frames : {from, to}) {
    if (frames.empty()) frames = {&kNowhere, 1};
    for (std::size_t at = frames.size(); at > 0; --at) {
      stack = &intern(Stack{.frame = frames[at - 1], .caller = stack});
    }
  }
  return stack;
}

std::string_view name_of_branch(BranchKind kind) {
  return kBranchKindNames.at(static_cast<std::size_t>(kind));
}

std::string place_of(const BranchEnd& end) {
  if (end.frame == nullptr) return end.address != 0 ? fmt::format("{:#x}", end.address) : "?";
  const Frame& frame = *end.frame;
  const auto base_name = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  if (!frame.file.empty()) {
    return fmt::format("{} ({}:{})", frame.function, base_name(frame.file), frame.line);
  }
  if (frame.module.empty()) return fmt::format("{} ({:#x})", frame.function, end.address);
  return fmt::format("{} ({}+{:#x})", frame.function, base_name(frame.module), frame.offset);
}

}  // namespace model
}  // namespace lookback
