#include "sources/probes/usdt_notes.hpp"

#include <fmt/format.h>

#include <bit>
#include <sstream>

#include "filter/text.hpp"

namespace lookback::sources {
namespace {

constexpr std::uint32_t kProbeNote = 3;

// A note has three addresses, and then the provider, the name and the arguments.
std::optional<UsdtNote> read_note(std::string_view bytes, std::optional<std::uint64_t> base) {
  constexpr std::size_t kAddressSize = sizeof(std::uint64_t);
  if (bytes.size() < 3 * kAddressSize) return std::nullopt;
  const auto word = [start = bytes.data()](std::size_t at) {
    return base::load<std::uint64_t>(start + at * kAddressSize);
  };
  bytes.remove_prefix(3 * kAddressSize);
  const auto take_text = [&bytes] {
    const std::string_view text = filter::take_while(bytes, [](char c) { return c != '\0'; });
    filter::take(bytes, '\0');
    return std::string(text);
  };
  // If the file was moved after linking, the notes weren't.
  const std::uint64_t moved = base.value_or(word(1)) - word(1);
  UsdtNote note{take_text() + ':', word(0) + moved, word(2) != 0 ? word(2) + moved : 0, {}};
  note.name += take_text();
  std::istringstream words(take_text());
  for (std::string each; words >> each;) {
    // An operand such as "[sp, 12]" has a space in it.
    if (!note.arguments.empty() && note.arguments.back().ends_with(',')) {
      note.arguments.back() += each;
    } else {
      note.arguments.push_back(each);
    }
  }
  // A probe in code that the linker dropped is left at address 0.
  return word(0) != 0 ? std::optional(note) : std::nullopt;
}

// From the assembler's name for any part of it, without the percent sign.
std::optional<std::string> whole_register(std::string_view name) {
  if (name.size() > 1 && name[0] == 'r' && filter::is_digit(name[1])) {
    name.remove_prefix(1);
    return "%r" + std::string(filter::take_while(name, filter::is_digit));
  }
  for (const std::string_view names :
       {"ax rax eax al ah", "bx rbx ebx bl bh", "cx rcx ecx cl ch", "dx rdx edx dl dh",
        "si rsi esi sil", "di rdi edi dil", "bp rbp ebp bpl", "sp rsp esp spl"}) {
    if (filter::is_one_of(name, names)) return '%' + std::string(names.substr(0, 2));
  }
  return std::nullopt;
}

std::optional<std::int64_t> whole_number(const std::string& text) {
  char* end = nullptr;
  const std::int64_t number = std::strtoll(text.c_str(), &end, 0);
  return *end == '\0' ? std::optional(number) : std::nullopt;
}

// "counter", "counter+8" or "8+counter". The kernel finds it from its distance to the probe.
std::optional<std::string> place_of_variable(ProbedFile& file, const UsdtNote& note,
                                             const std::string& sum) {
  std::uint64_t address = 0;
  std::istringstream terms(sum);
  for (std::string term; std::getline(terms, term, '+');) {
    const auto variables = file.symbols().variables_named(term);
    const auto number = whole_number(term);
    if (!number && variables.size() != 1) return std::nullopt;
    address += number ? static_cast<std::uint64_t>(*number) : variables.front().address;
  }
  return fmt::format("@+{:#x}",
                     address - note.address + file.elf().offset_of(note.address).value_or(0));
}

std::optional<std::string> place_of(ProbedFile& file, const UsdtNote& note,
                                    const std::string& operand) {
  if (operand.starts_with('%')) return whole_register(std::string_view(operand).substr(1));
  if (operand.starts_with('$')) {
    const auto number = whole_number(operand.substr(1));
    return number ? std::optional(fmt::format("\\{:#x}", static_cast<std::uint64_t>(*number)))
                  : std::nullopt;
  }
  const std::size_t open = operand.find("(%");
  if (open == std::string::npos || !operand.ends_with(')')) return std::nullopt;
  const std::string base = operand.substr(open + 2, operand.size() - open - 3);
  if (base == "rip") return place_of_variable(file, note, operand.substr(0, open));
  const auto offset = whole_number(operand.substr(0, open));
  const auto from = base.find(',') == std::string::npos ? whole_register(base) : std::nullopt;
  return offset && from ? std::optional(fmt::format("{:+}({})", *offset, *from)) : std::nullopt;
}

}  // namespace

std::vector<UsdtNote> usdt_notes_in(const symbols::ElfFile& file) {
  std::vector<UsdtNote> notes;
  Elf_Data* const data = elf_getdata(file.section(".note.stapsdt"), nullptr);
  if (data == nullptr || gelf_getclass(file.elf()) != ELFCLASS64) return notes;
  GElf_Shdr of_base;
  const auto base = gelf_getshdr(file.section(".stapsdt.base"), &of_base) != nullptr
                        ? std::optional(of_base.sh_addr)
                        : std::nullopt;
  GElf_Nhdr header;
  std::size_t name = 0;
  std::size_t body = 0;
  for (std::size_t at = 0; (at = gelf_getnote(data, at, &header, &name, &body)) != 0;) {
    if (header.n_type != kProbeNote) continue;
    if (auto note =
            read_note({static_cast<const char*>(data->d_buf) + body, header.n_descsz}, base))
      notes.push_back(std::move(*note));
  }
  return notes;
}

Field type_of_argument(const std::string& argument) {
  const std::size_t at_sign = argument.find('@');
  const long size = at_sign != std::string::npos ? std::strtol(argument.c_str(), nullptr, 10) : 8;
  const auto bytes = static_cast<std::uint8_t>(std::labs(size));
  if (bytes > 8 || !std::has_single_bit(bytes)) return {"", Shape::pointer, 8};
  if (argument.find('f') < at_sign && bytes >= 4) return {"", Shape::real, bytes};
  return {"", size < 0 ? Shape::signed_int : Shape::unsigned_int, bytes};
}

std::optional<ProbeValue> value_of_argument(ProbedFile& file, const UsdtNote& note,
                                            std::size_t position) {
  const std::string& argument = note.arguments.at(position);
  const std::string operand = argument.substr(argument.find('@') + 1);
  const std::optional<std::string> place = place_of(file, note, operand);
  if (!place) return std::nullopt;
  return ProbeValue{*place, type_of_argument(argument),
                    filter::is_one_of(operand, "%ah %bh %ch %dh") ? 8 : 0};
}

}  // namespace lookback::sources
