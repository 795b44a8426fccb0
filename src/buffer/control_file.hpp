// The file through which `record` reaches the processes that are born under it.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include "buffer/buffer.hpp"
#include "buffer/link_hold.hpp"

namespace lookback::buffer {

class ControlFile {
 public:
  // Makes it in the buffer folder. Throws Error if that can't be used. It gets a new name, unless
  // `path` is that of one that was removed.
  ControlFile(ring::Mode mode, ring::Bytes rules, std::filesystem::path path = {});
  ControlFile(const ControlFile&) = delete;
  ControlFile& operator=(const ControlFile&) = delete;
  ~ControlFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] ring::Control& shared() const {
    return *reinterpret_cast<ring::Control*>(mapping_->mapping().data());
  }
  [[nodiscard]] bool is_parent_of(const Buffer& buffer) const;
  // Tells the writers that nobody drains their rings any more.
  void let_go() { hold_.reset(); }

  struct Parent {
    std::uint32_t pid;
    ring::Mode mode;
  };

  // The `record` that the buffer was born under, if that is still running.
  static std::optional<Parent> parent_of(const Buffer& buffer);
  // Its control file, mapped for writing; or an empty mapping.
  static base::Mapping map_parent_of(const Buffer& buffer);

 private:
  std::filesystem::path path_;
  base::Descriptor file_;
  std::atomic<bool> faulted_{false};
  std::optional<GuardedMapping> mapping_;
  std::optional<LinkHold> hold_;
};

}  // namespace lookback::buffer
