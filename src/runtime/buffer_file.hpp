// Makes and maps a process's buffer.
//
// mlockall() counts and pins all that is mapped, so a file is mapped in two pieces: from the header
// to the end of the catalog's first window, and the rings. The rest is mapped when it is needed.
#pragma once

#include <cstdint>
#include <span>

#include "ring/buffer.hpp"
#include "runtime/configuration.hpp"
#include "runtime/system.hpp"

namespace lookback::runtime {

// Lives in zero-filled memory.
class BufferFile {
 public:
  // Makes a file, or failing that uses private memory. Returns false if there is none either.
  bool create(const Configuration& configuration) noexcept;

  // For a thread that lost the race to set up.
  void discard() noexcept;

  // For a provisional buffer that has been replaced. Other threads may still be writing to it.
  void give_up() noexcept;

  // Things that can wait until this buffer is the process's one.
  void tidy_folder() noexcept;
  void leave_control_to_children() const noexcept;
  void report_failure(const Configuration& configuration) const noexcept;

  // At a clean exit. The mapping stays, since other threads may still record.
  void remove() const noexcept;

  [[nodiscard]] ring::Header& header() const noexcept {
    return *reinterpret_cast<ring::Header*>(base_);
  }
  [[nodiscard]] ring::Mapper mapper() noexcept { return {&map, this}; }
  // That of the `record` above this process, if there is one.
  [[nodiscard]] ring::Control* control() const noexcept { return control_; }
  // Why there is no file, if one was wanted.
  [[nodiscard]] int error() const noexcept { return error_; }

 private:
  static std::byte* map(void* self, std::uint64_t offset, std::uint64_t size) noexcept;
  [[nodiscard]] std::byte* map_again(std::uint64_t offset, std::uint64_t size) const noexcept;

  void join_recorder(const Path& control) noexcept;
  bool create_file(std::span<const ring::ChannelShape> shapes,
                   const ring::Identity& identity) noexcept;
  bool create_lockable_file(std::span<const ring::ChannelShape> shapes,
                            const ring::Identity& identity) noexcept;
  bool map_file(const File& folder, const File& file,
                std::span<const ring::ChannelShape> shapes) noexcept;
  bool create_in_memory(std::span<const ring::ChannelShape> shapes) noexcept;
  void unmap() noexcept;

  std::byte* base_;
  std::uint64_t size_;  // of the mapping at `base_`
  std::byte* rings_;    // null if that mapping has the whole buffer
  std::uint64_t rings_size_;
  void* extra_page_;  // holds the lock of a file, or sets private memory apart
  ring::Control* control_;
  int error_;
  int control_error_;  // why the control file could not be opened
  bool has_earlier_buffers_;
  bool was_cut_to_lock_;
  FileName control_name_;
  FileName name_;  // empty if there is no file
  Path folder_;
};

}  // namespace lookback::runtime
