#include "symbols/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "filter/glob.hpp"

#if LOOKBACK_HAS_LIBIBERTY
// Its header would declare a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#endif

namespace lookback::symbols {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view without_copy_suffix(std::string_view symbol) {
  // Only known suffixes are removed, because names in languages other than C may contain dots of
  // their own.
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

// Rust's older scheme looks like C++'s, with a last part of "h" and a hash of 16 digits.
bool has_rust_hash(std::string_view symbol) {
  constexpr std::string_view kStart = "17h";
  constexpr std::size_t kDigits = 16;
  const std::size_t at = symbol.rfind(kStart, symbol.size() - std::min(symbol.size(), kDigits + 4));
  if (!symbol.starts_with("_ZN") || at == kNowhere) return false;
  const std::size_t end = symbol.find_first_not_of("0123456789abcdef", at + kStart.size());
  return end == at + kStart.size() + kDigits && symbol[end] == 'E';
}

bool is_of_rust(std::string_view symbol) {
  const bool is_new_scheme = symbol.size() > 2 && symbol.starts_with("_R") &&
                             std::string_view("CIMNXY").find(symbol[2]) != kNowhere;
  return is_new_scheme || has_rust_hash(symbol);
}

std::optional<std::string> rust_name([[maybe_unused]] std::string_view symbol) {
#if LOOKBACK_HAS_LIBIBERTY
  std::string name;
  const auto append = [](const char* text, std::size_t size, void* to) {
    static_cast<std::string*>(to)->append(text, size);
  };
  // A suffix such as ".llvm.123" follows the whole symbol, and the older scheme has dots inside.
  const std::size_t last = symbol.starts_with("_R") ? 0 : symbol.rfind("17h");
  const std::string whole(symbol.substr(0, symbol.find_first_of(".@", last)));
  if (rust_demangle_callback(whole.c_str(), 0, append, &name) != 0) return name;
#endif
  return std::nullopt;
}

// Without template arguments and tags such as [abi:cxx11].
std::string outside_brackets(std::string_view name) {
  std::string outside;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<' || letter == '[') ++depth;
    if (depth == 0) outside += letter;
    if (letter == '>' || letter == ']') --depth;
  }
  return outside;
}

// A word that the symbol must hold, which saves demangling nearly all others.
std::string_view first_word_of(std::string_view name) {
  if (name.starts_with("std::") || name.starts_with("operator")) return {};
  return filter::take_while(
      name, [](char c) { return filter::is_letter(c) || filter::is_digit(c) || c == '_'; });
}

}  // namespace

NameFit fit_of_name(std::string_view symbol, std::string_view name) {
  if (symbol == name) return NameFit::whole;
  // A cold part is jumped into, and is no way into the function.
  if (symbol.find(first_word_of(name)) == kNowhere || symbol.find(".cold") != kNowhere)
    return NameFit::none;
  const std::string plain = plain_name(symbol);
  const std::string outside = outside_brackets(plain);
  const auto fits = [name](std::string_view text) {
    return text == name || (name.find("operator") == kNowhere && filter::glob_matches(name, text));
  };
  if (fits(plain) || fits(outside)) return NameFit::whole;
  for (std::size_t at = 0; (at = outside.find("::", at)) != kNowhere;) {
    at += 2;
    if (fits(std::string_view(outside).substr(at))) return NameFit::unqualified;
  }
  return NameFit::none;
}

bool stays_mangled(std::string_view name) {
  return LOOKBACK_HAS_LIBIBERTY == 0 && is_of_rust(name);
}

std::string plain_name(std::string_view symbol) {
  if (is_of_rust(symbol)) return rust_name(symbol).value_or(std::string(symbol));
  std::string name(without_copy_suffix(symbol));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  name = without_anonymous_namespaces(demangled.get());
  return std::string(without_return_type(without_parameters(name)));
}

}  // namespace lookback::symbols
