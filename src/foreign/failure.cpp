#include "foreign/failure.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>

#include <babeltrace2/babeltrace.h>
#include <fmt/format.h>

namespace lookback::foreign {
namespace {

// A line of the log is
// "DATE TIME PID TID E MODULE function@file:line [component] Sentence: key=value, key=value".
std::string first_sentence(std::string_view log) {
  std::string_view line = log.substr(0, log.find('\n'));
  line.remove_prefix(line.find(' ', line.find('@')) + 1);
  if (line.starts_with('[')) line.remove_prefix(line.find(' ') + 1);
  std::string reason(line.substr(0, line.rfind(": ", line.find("addr=0x"))));
  if (line.find("addr=0x") == std::string_view::npos) reason = line;
  if (reason.ends_with('.')) reason.pop_back();
  return reason;
}

}  // namespace

// The library's error object says which steps failed, but only its log says why.
Failure take_failure() {
  bt_current_thread_clear_error();
  std::array<char, 2048> bytes{};
  const ssize_t size = pread(STDERR_FILENO, bytes.data(), bytes.size() - 1, 0);
  if (size <= 0 || ftruncate(STDERR_FILENO, 0) != 0) {
    return {true, "libbabeltrace2 gives no reason"};
  }
  lseek(STDERR_FILENO, 0, SEEK_SET);

  const std::string_view log(bytes.data());
  const auto mentions = [log](int error) {
    return log.find(std::strerror(error)) != std::string_view::npos;
  };
  // The text of ENFILE starts with that of EMFILE.
  if (mentions(EMFILE) && !mentions(ENFILE)) {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    return {false,
            fmt::format("Every stream's file must be open at once, and the limit is {} open "
                        "files: raise it with 'ulimit -n', or name a folder with fewer traces",
                        files.rlim_cur)};
  }
  return {!mentions(ENFILE) && !mentions(EACCES) && !mentions(EIO),
          "libbabeltrace2 says: " + first_sentence(log)};
}

}  // namespace lookback::foreign
