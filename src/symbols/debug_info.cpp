#include "symbols/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <optional>

#include "symbols/names.hpp"

namespace lookback::symbols {
namespace {

// Deeper than any program nests; it stops a damaged file from using up the stack.
constexpr int kMaxDieDepth = 256;

void add_ranges(Dwarf_Die die, Ranges<Dwarf_Die>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    // Code that the linker dropped is left at address 0, where it would cover other code.
    if (start > 1) ranges.add(start, end, die);
  }
}

std::optional<Dwarf_Die> inner_scope(Dwarf_Die parent, std::uint64_t address) {
  Dwarf_Die die;
  if (dwarf_child(&parent, &die) != 0) return std::nullopt;
  do {
    const int tag = dwarf_tag(&die);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&die, address) == 1) {
      return die;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
  return std::nullopt;
}

const char* linkage_name(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute));
  if (name != nullptr) return name;
  return dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_MIPS_linkage_name, &attribute));
}

// Finds the declaration, which is the entry that lies inside the function's scope. An inlined call
// refers to a definition, and the definition refers to the declaration.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int steps = 0; steps < kMaxDieDepth; ++steps) {
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    if ((dwarf_attr(&die, DW_AT_abstract_origin, &attribute) == nullptr &&
         dwarf_attr(&die, DW_AT_specification, &attribute) == nullptr) ||
        dwarf_formref_die(&attribute, &next) == nullptr) {
      break;
    }
    die = next;
  }
  return die;
}

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned key) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, key, &attribute), &number) != 0) return std::nullopt;
  return number;
}

Place place_of_instruction(Dwarf_Die unit, std::uint64_t address) {
  Place place;
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return place;
  if (const char* file = dwarf_linesrc(row, nullptr, nullptr)) place.file = file;
  place.line = static_cast<std::uint32_t>(line);
  return place;
}

Place place_of_call(Dwarf_Die unit, Dwarf_Die inlined) {
  Place place;
  Dwarf_Files* files = nullptr;
  const auto index = number_of(inlined, DW_AT_call_file);
  if (!index || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return place;
  if (const char* file = dwarf_filesrc(files, *index, nullptr, nullptr)) place.file = file;
  place.line = static_cast<std::uint32_t>(number_of(inlined, DW_AT_call_line).value_or(0));
  return place;
}

// After -gsplit-dwarf, a unit has only its lines, and the rest is in a .dwo file with the same id.
// Returns nothing if that file can't be read.
std::optional<Dwarf_Die> with_functions(Dwarf_Die unit) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return unit;
  return split.addr != nullptr ? std::optional(split) : std::nullopt;
}

void visit_inlined(Dwarf_Die parent, int depth, const std::function<void(Dwarf_Die)>& visit) {
  Dwarf_Die die;
  if (depth > kMaxDieDepth || dwarf_child(&parent, &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_inlined_subroutine) visit(die);
    if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram ||
        tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) {
      visit_inlined(die, depth + 1, visit);
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr), dwarf_end) {
  if (!dwarf_) return;
  // libdw finds a file that dwz has split off relative to our descriptor. That is closed soon, so
  // the file is opened now.
  dwarf_getalt(dwarf());
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    add_ranges(die, units_);
  }
  units_.sort();
}

const Ranges<Dwarf_Die>& DebugInfo::functions_of(Dwarf_Die unit) {
  const auto [entry, is_new] = functions_.try_emplace(unit.addr);
  if (is_new) {
    std::vector<Dwarf_Die> scopes{unit};
    add_functions(scopes, entry->second);
    entry->second.sort();
  }
  return entry->second;
}

void DebugInfo::add_functions(std::vector<Dwarf_Die>& scopes, Ranges<Dwarf_Die>& functions) {
  Dwarf_Die die;
  if (scopes.size() > kMaxDieDepth || dwarf_child(&scopes.back(), &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram) {
      add_ranges(die, functions);
      if (scopes.size() > 1 && dwarf_hasattr(&die, DW_AT_name) != 0 &&
          linkage_name(die) == nullptr) {
        prefixes_[die.addr] = prefix_for(scopes, dwarf_diename(&die));
      }
    }
    if (tag == DW_TAG_inlined_subroutine) continue;
    scopes.push_back(die);
    add_functions(scopes, functions);
    scopes.pop_back();
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::string DebugInfo::prefix_for(const std::vector<Dwarf_Die>& scopes,
                                  const char* function) const {
  const bool is_call = function != nullptr && std::string_view(function).starts_with("operator()");
  const char* const unnamed = is_call ? "{lambda}" : "{unnamed}";
  std::string prefix;
  for (Dwarf_Die scope : scopes) {
    const int tag = dwarf_tag(&scope);
    const char* const name = dwarf_diename(&scope);
    if (tag == DW_TAG_subprogram) {
      prefix = known_name(scope) + "::";
    } else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
               tag == DW_TAG_union_type) {
      prefix.append(name != nullptr ? name : unnamed).append("::");
    } else if (tag == DW_TAG_namespace && name != nullptr) {
      prefix.append(name).append("::");
    }
  }
  return prefix;
}

std::string DebugInfo::known_name(Dwarf_Die function) const {
  if (const char* const symbol = linkage_name(function)) return plain_name(symbol);
  const char* const name = dwarf_diename(&function);
  if (name == nullptr) return {};
  const auto prefix = prefixes_.find(declaration_of(function).addr);
  return prefix != prefixes_.end() ? prefix->second + name : plain_name(name);
}

std::string DebugInfo::function_name(Dwarf_Die function) {
  // After link-time optimisation, the declaration is in a unit that has no code.
  Dwarf_Die declaration = declaration_of(function);
  Dwarf_Die unit;
  if (linkage_name(function) == nullptr &&
      dwarf_diecu(&declaration, &unit, nullptr, nullptr) != nullptr) {
    functions_of(unit);
  }
  return known_name(function);
}

std::optional<Dwarf_Die> DebugInfo::function_at(std::uint64_t address) {
  const auto* const unit = units_.find(address);
  const std::optional<Dwarf_Die> whole =
      unit != nullptr ? with_functions(unit->value) : std::nullopt;
  const auto* const function = whole ? functions_of(*whole).find(address) : nullptr;
  return function != nullptr ? std::optional(function->value) : std::nullopt;
}

std::map<std::string, std::size_t> DebugInfo::count_inlined(
    const std::function<bool(std::string_view name)>& is_wanted) {
  std::map<std::string, std::size_t> counts;
  std::unordered_map<const void*, std::size_t*> count_for;  // by declaration; null if not wanted
  const auto count = [&](Dwarf_Die call) {
    const auto [known, is_new] = count_for.try_emplace(declaration_of(call).addr);
    if (is_new) {
      const char* const symbol = linkage_name(call);
      if (is_wanted(symbol != nullptr ? symbol : function_name(call)))
        known->second = &counts[function_name(call)];
    }
    if (known->second != nullptr) ++*known->second;
  };
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_ && dwarf_get_units(dwarf(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (const auto whole = with_functions(die)) visit_inlined(*whole, 0, count);
  }
  return counts;
}

std::vector<Place> DebugInfo::places_at(std::uint64_t address) {
  const auto* const unit = units_.find(address);
  if (unit == nullptr) return {};
  std::vector<Place> places{place_of_instruction(unit->value, address)};
  const std::optional<Dwarf_Die> whole = with_functions(unit->value);
  if (!whole) lacks_split_unit_ = true;
  const auto* const function = whole ? functions_of(*whole).find(address) : nullptr;
  if (function == nullptr) return places;

  std::vector<Dwarf_Die> inlined;  // outermost first
  for (std::optional scope = function->value; (scope = inner_scope(*scope, address));) {
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) inlined.push_back(*scope);
  }
  std::reverse(inlined.begin(), inlined.end());
  for (const Dwarf_Die& call : inlined) {
    places.back().function = function_name(call);
    places.push_back(place_of_call(unit->value, call));
  }
  places.back().function = function_name(function->value);
  return places;
}

}  // namespace lookback::symbols
