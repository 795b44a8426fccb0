// Finds functions by name in the files that a process has mapped.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "symbols/address_space.hpp"

namespace lookback::sources {

class FunctionFinder {
 public:
  // `name` is as a stack shows it, or a symbol. Without template arguments it is every instance.
  explicit FunctionFinder(std::string name) : name_(std::move(name)) {}

  // Where each function of that name starts, the compiler's copies too.
  std::vector<std::uint64_t> find_in(const symbols::Mapping& mapping);

 private:
  std::string name_;
  // Offsets in the file, by its path and inode.
  std::map<std::tuple<std::string, std::uint64_t>, std::vector<std::uint64_t>> known_;
};

// Whether the program in that file defines the symbol or needs it.
bool has_symbol(const std::string& path, std::string_view symbol);

}  // namespace lookback::sources
