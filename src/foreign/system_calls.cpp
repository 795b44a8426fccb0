#include "foreign/system_calls.hpp"

#include <unordered_map>

#include <lookback/value.hpp>

#include "filter/text.hpp"
#include "foreign/wire.hpp"
#include "model/system_calls.hpp"

namespace lookback::foreign {
namespace {

using Is = model::SystemCall::Argument::Is;

// LTTng names a few calls after the kernel's functions.
std::string_view usual_name(std::string_view name) {
  if (filter::is_one_of(name, "newstat newlstat newfstat newuname")) return name.substr(3);
  return name == "sendfile64" ? "sendfile" : name == "umount" ? "umount2" : name;
}

// The keys that LTTng has for one of ours.
std::string_view keys_for(const std::string& key) {
  if (key == "path") return "filename pathname path oldname dev_name";
  if (key == "new_path") return "newname dir_name";
  if (key == "dirfd") return "dfd dirfd olddfd";
  if (key == "fd") return "fd fildes oldfd epfd out_fd";
  if (key == "count") return "count size len";
  if (key == "offset") return "offset pos";
  if (key == "lock") return "uaddr";
  return key;
}

class SystemCallFinder final : public Source {
 public:
  explicit SystemCallFinder(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  const Record* next() override {
    if (std::exchange(has_edge_, false)) return &edge_;
    const Record* const record = source_->next();
    if (record == nullptr || record->origin->channel != kKernelTraceChannel) return record;
    if (record->type->kind == Kind::lost) {
      open_.clear();
    } else if (record->origin->tid != 0) {
      take(*record);
    }
    return record;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }

 private:
  struct Open {
    const model::SystemCall* call;
    std::uint32_t number;
  };

  static const model::SystemCall* call_after(std::string_view prefix, std::string_view name) {
    if (name.starts_with("compat_")) name.remove_prefix(name.find('_') + 1);
    if (!name.starts_with(prefix)) return nullptr;
    return &model::system_call_named(usual_name(name.substr(prefix.size())));
  }

  void take(const Record& event) {
    const std::uint32_t tid = event.origin->tid;
    if (const model::SystemCall* const call = call_after("syscall_entry_", event.type->name)) {
      draft_.start(call->begin);
      for (const auto& argument : call->arguments) add_argument(argument, event);
      open_[tid] = {call, ++count_};
      return finish_edge(event, count_);
    }
    const model::SystemCall* const call = call_after("syscall_exit_", event.type->name);
    // The exit from a fork comes in the child too.
    const auto open = call != nullptr ? open_.extract(tid) : decltype(open_)::node_type();
    if (!open || open.mapped().call != call) return;
    draft_.start(call->end);
    if (const auto result = fields_of(event).find("ret"); result && is_number(*result))
      model::add_result(draft_, result->as_signed());
    finish_edge(event, open.mapped().number);
  }

  static bool is_number(const Value& value) {
    return value.shape() <= Shape::signed_int || value.shape() == Shape::pointer;
  }

  void add_argument(const model::SystemCall::Argument& argument, const Record& event) {
    const char* const key = argument.key.c_str();
    for (const Value value : fields_of(event)) {
      if (!filter::is_one_of(value.key(), keys_for(argument.key))) continue;
      if (argument.is == Is::path && value.shape() == Shape::text)
        return draft_.add_text(key, value.as_text());
      if (argument.is == Is::path || argument.is == Is::socket_address || !is_number(value)) return;
      return model::add_number(draft_, argument, static_cast<std::uint64_t>(value.as_signed()));
    }
  }

  void finish_edge(const Record& event, std::uint32_t number) {
    origin_ = *event.origin;
    origin_.channel = model::kProbesChannel;
    edge_ = {.origin = &origin_, .time = event.time, .span = number};
    draft_.finish(edge_);
    has_edge_ = true;
  }

  std::unique_ptr<Source> source_;
  std::unordered_map<std::uint32_t, Open> open_;  // by tid
  std::uint32_t count_ = 0;
  model::Draft draft_;
  Origin origin_;
  Record edge_;
  bool has_edge_ = false;
};

}  // namespace

std::unique_ptr<Source> add_system_calls(std::unique_ptr<Source> source) {
  return std::make_unique<SystemCallFinder>(std::move(source));
}

}  // namespace lookback::foreign
