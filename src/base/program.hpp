// Finds a program as a shell does.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::base {

// 0 or an errno value.
inline int why_not_runnable(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno == ENOTDIR ? ENOENT : errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

struct FoundProgram {
  std::string path;
  int error;  // 0 if it can be run
};

// By PATH, if the name has no slash.
inline FoundProgram find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return {name, why_not_runnable(name)};
  int error = ENOENT;
  const char* const folders = std::getenv("PATH");
  std::string_view rest = folders != nullptr ? folders : "/usr/bin:/bin";
  for (bool more = !name.empty(); more;) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    const std::string path = std::string(folder.empty() ? "." : folder) + '/' + name;
    const int why = why_not_runnable(path);
    if (why == 0) return {path, 0};
    if (why == EACCES && access(path.c_str(), F_OK) == 0) error = why;
    more = folder.size() != rest.size();
    if (more) rest.remove_prefix(folder.size() + 1);
  }
  return {name, error};
}

// A list of arguments or variables, as exec takes it.
inline std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace lookback::base
