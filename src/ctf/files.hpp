// The system calls behind a trace's files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include <lookback/record.hpp>
#include <memory>

#include "base/descriptor.hpp"
#include "ctf/write_behind.hpp"

namespace lookback::ctf {

// A new file (0600) that grows by whole appends.
class AppendFile {
 public:
  explicit AppendFile(std::filesystem::path path);

  // All of `bytes`, or none of them and an Error.
  void append(ByteView bytes);
  // Gives the descriptor back until the next append.
  void rest() { fd_ = base::Descriptor(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  void open(int flags);

  std::filesystem::path path_;
  base::Descriptor fd_;
  std::uint64_t size_ = 0;
  std::unique_ptr<WriteBehind> behind_;
};

// A file that may be missing, short or unreadable, which is damage. Only a refusal that says
// nothing about the trace, such as a lack of permission or descriptors, throws Error.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path) : path_(std::move(path)) {}

  // Nothing unless it is a regular file.
  [[nodiscard]] std::optional<std::uint64_t> size() const;
  // False unless all of `into` is filled.
  bool read_at(std::uint64_t offset, std::span<std::byte> into);
  // Gives the descriptor back until the next read.
  void rest() { fd_ = base::Descriptor(); }

  std::optional<std::string> read_all();
  std::optional<std::uint64_t> checksum_all();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  base::Descriptor fd_;
};

// Creates a folder that only its owner can enter.
void make_private_folder(const std::filesystem::path& path);

}  // namespace lookback::ctf
