#include "symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <fmt/format.h>

#include "model/render.hpp"

namespace lookback::symbols {
namespace {

constexpr std::string_view kDebugRoot = "/usr/lib/debug";

bool start_libelf() {
  static const bool started = elf_version(EV_CURRENT) != EV_NONE;
  return started;
}

}  // namespace

std::string hex_of(ByteView bytes) {
  std::string hex;
  model::append_hex(hex, bytes);
  return hex;
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  auto file = std::make_unique<ElfFile>();
  // Programs map devices too, and opening one may have effects.
  if (::stat(path.c_str(), &file->status_) != 0 || !S_ISREG(file->status_.st_mode)) return nullptr;
  file->fd_ = os::Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file->fd_ || ::fstat(file->fd_.get(), &file->status_) != 0 || !start_libelf()) {
    return nullptr;
  }
  file->elf_.reset(elf_begin(file->fd_.get(), ELF_C_READ, nullptr));
  if (elf_kind(file->elf()) != ELF_K_ELF) return nullptr;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::open_vdso() {
  const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || !start_libelf()) return nullptr;
  const auto* const start = reinterpret_cast<const char*>(header);
  auto file = std::make_unique<ElfFile>();
  file->image_.assign(start,
                      start + header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize);
  file->elf_.reset(elf_memory(file->image_.data(), file->image_.size()));
  if (elf_kind(file->elf()) != ELF_K_ELF) return nullptr;
  return file;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf(), &bytes);
  if (size <= 0) return {};
  return hex_of({static_cast<const std::byte*>(bytes), static_cast<std::size_t>(size)});
}

Elf_Scn* ElfFile::section(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return nullptr;
  for (Elf_Scn* at = nullptr; (at = elf_nextscn(elf(), at)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(at, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* const found = elf_strptr(elf(), names, header.sh_name);
    if (found != nullptr && found == name) return at;
  }
  return nullptr;
}

std::vector<ElfSymbol> ElfFile::named_symbols() const {
  std::vector<ElfSymbol> found;
  for (Elf_Scn* table = nullptr; (table = elf_nextscn(elf(), table)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(table, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data* const data = elf_getdata(table, nullptr);
    GElf_Sym entry;
    for (int at = 0; gelf_getsym(data, at, &entry) != nullptr; ++at) {
      const char* const name = elf_strptr(elf(), header.sh_link, entry.st_name);
      if (name != nullptr && *name != '\0') found.push_back({entry, name});
    }
  }
  return found;
}

std::unique_ptr<ElfFile> ElfFile::open_debug_file(const std::string& own_path) const {
  const std::string id = build_id();
  if (id.size() <= 2) return nullptr;
  std::vector<std::string> places{
      fmt::format("{}/.build-id/{}/{}.debug", kDebugRoot, id.substr(0, 2), id.substr(2)),
      own_path + ".debug"};
  GElf_Word crc = 0;
  if (const char* const link = dwelf_elf_gnu_debuglink(elf(), &crc)) {
    const std::string folder = own_path.substr(0, own_path.rfind('/'));
    places.push_back(fmt::format("{}/{}", folder, link));
    places.push_back(fmt::format("{}/.debug/{}", folder, link));
    places.push_back(fmt::format("{}{}/{}", kDebugRoot, folder, link));
  }
  for (const std::string& place : places) {
    if (place == own_path) continue;
    if (auto file = open(place); file && file->build_id() == id) return file;
  }
  return nullptr;
}

bool ElfFile::finish_reading() {
  if (!fd_) return true;
  struct stat now {};
  const bool same = ::fstat(fd_.get(), &now) == 0 && now.st_size == status_.st_size &&
                    now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
  elf_cntl(elf(), ELF_C_FDDONE);
  fd_ = os::Descriptor();
  return same;
}

}  // namespace lookback::symbols
