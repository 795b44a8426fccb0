// The folder of buffer files.
#pragma once

#include <dirent.h>

#include <string_view>

#include "ring/bytes.hpp"
#include "runtime/system.hpp"

namespace lookback::runtime {

// Makes the folder if need be. Fails, with errno, if it is a symbolic link or someone else's.
File open_own_folder(const Path& path) noexcept;

template <class Visit>
void each_file(const File& folder, Visit&& visit) noexcept {
  constexpr std::size_t kSize = 16 * ring::kKiB;
  const Scratch<char> entries(kSize);
  if (!entries || lseek(folder.fd(), 0, SEEK_SET) != 0) return;
  for (long size = 0; (size = syscall(SYS_getdents64, folder.fd(), entries.get(), kSize)) > 0;) {
    for (const char* at = entries.get(); at < entries.get() + size;) {
      visit(at + offsetof(dirent64, d_name));
      at += ring::load<unsigned short>(at + offsetof(dirent64, d_reclen));
    }
  }
}

}  // namespace lookback::runtime
