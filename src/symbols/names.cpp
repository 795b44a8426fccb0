#include "symbols/names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace lookback::symbols {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view without_copy_suffix(std::string_view symbol) {
  // C names hold no dot, but those of other languages do.
  for (const std::string_view suffix :
       {".cold.", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.", ".localalias", "@"}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  constexpr std::string_view kCold = ".cold";
  if (symbol.size() > kCold.size() && symbol.ends_with(kCold)) symbol.remove_suffix(kCold.size());
  return symbol;
}

std::string without_anonymous_namespaces(std::string name) {
  constexpr std::string_view kScope = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kScope, at)) != kNowhere;) name.erase(at, kScope.size());
  return name;
}

std::string_view without_parameters(std::string_view name) {
  const std::size_t close = name.rfind(')');
  // Only qualifiers follow the parameters of a function; "f()::x" is a variable.
  if (close == kNowhere || name.find(':', close) != kNowhere) return name;
  int depth = 0;
  for (std::size_t at = close; at > 0; --at) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

// Only a template's symbol has a return type, which ends at the last space outside any brackets.
std::string_view without_return_type(std::string_view name) {
  if (!name.ends_with('>')) return name;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    if (depth == 0 && rest.starts_with("operator")) break;
    if (std::string_view("<({[").find(name[at]) != kNowhere) ++depth;
    if (std::string_view(">)}]").find(name[at]) != kNowhere) --depth;
    if (depth == 0 && name[at] == ' ' && !rest.starts_with(" const::")) start = at + 1;
  }
  return name.substr(start);
}

}  // namespace

std::string plain_name(std::string_view symbol) {
  std::string name(without_copy_suffix(symbol));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  name = without_anonymous_namespaces(demangled.get());
  return std::string(without_return_type(without_parameters(name)));
}

}  // namespace lookback::symbols
