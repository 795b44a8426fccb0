// What the preloaded add-ons share. They need only libc and the recording library.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include <lookback/api.h>
#include <lookback/detail/addons.hpp>
#include <lookback/detail/modules.hpp>

#include "preload/next.hpp"

namespace lookback::preload {

// While it lasts, what this thread locks or allocates is the add-on's own and is not recorded.
class Inside {
 public:
  Inside() { depth() += 1; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    depth() -= 1;
    errno = saved_errno_;
  }

  static bool already() { return depth() != 0; }

 private:
  static int& depth() {
    static thread_local int value;
    return value;
  }

  int saved_errno_ = errno;
};

constexpr lookback_field field(const char* key, lookback_code type) {
  return {sizeof(lookback_field), key, type, 0, nullptr, nullptr, 0, 0};
}

// For the two values of Callers.
inline constexpr lookback_field kAddressesField{sizeof(lookback_field),
                                                detail::addons::kAddresses,
                                                LOOKBACK_TYPE_ARRAY,
                                                LOOKBACK_TYPE_U64,
                                                nullptr,
                                                nullptr,
                                                0,
                                                1};
inline constexpr lookback_field kModulesField =
    field(detail::addons::kModules, LOOKBACK_TYPE_BYTES);

template <typename T>
lookback_value value_of(const T& value) {
  return {&value, sizeof value};
}

bool is_own_code(std::uintptr_t address);

// Writes the module's whole path, and gives its length, or 0 if it doesn't fit.
std::size_t write_path(const detail::modules::Module& module, std::span<char> room);

// The calling thread's stack, and the modules of its addresses.
class Callers {
 public:
  // It starts at the frame that `return_address` leads to, and so leaves the add-on out.
  explicit Callers(const void* return_address);

  // Lists the module of a further address too.
  void add_module_of(std::uintptr_t address);

  [[nodiscard]] lookback_value addresses() const {
    return {addresses_, count_ * sizeof *addresses_};
  }
  [[nodiscard]] lookback_value modules() const { return {modules_, modules_size_}; }

 private:
  // Both are small, because they are on the stack of a thread that may have little.
  static constexpr std::size_t kMaxFrames = 128;
  static constexpr std::size_t kModulesRoom = 2048;

  bool add_frame(std::uintptr_t next_instruction, bool was_interrupted);
  [[nodiscard]] bool lists(std::uintptr_t address) const;

  std::uintptr_t first_;
  bool has_reached_first_ = false;
  std::size_t count_ = 0;
  std::size_t modules_size_ = 0;
  std::uint64_t addresses_[kMaxFrames];
  char modules_[kModulesRoom];
};

// An event that is defined at its first use.
class Event {
 public:
  template <std::size_t Count>
  constexpr Event(const char* name, lookback_kind kind, const lookback_field (&fields)[Count])
      : name_(name), kind_(kind), fields_(fields), field_count_(Count) {}
  constexpr explicit Event(const char* name)
      : name_(name), kind_(LOOKBACK_KIND_EVENT), fields_(nullptr), field_count_(0) {}

  bool is_enabled();
  // Only after is_enabled() has said yes.
  void emit(std::initializer_list<lookback_value> values);

 private:
  const char* name_;
  lookback_kind kind_;
  const lookback_field* fields_;
  std::size_t field_count_;
  std::atomic<lookback_event*> event_{nullptr};
};

}  // namespace lookback::preload
