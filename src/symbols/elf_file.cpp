#include "symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>
#if LOOKBACK_HAS_ZSTD
#include <zstd.h>
#endif

#include "base/bytes.hpp"
#include "model/render.hpp"

namespace lookback::symbols {
namespace {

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
  file->fd_ = base::Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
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

std::string ElfFile::interpreter() const {
  GElf_Phdr segment{};
  for (int index = 0; gelf_getphdr(elf(), index, &segment) != nullptr; ++index) {
    if (segment.p_type != PT_INTERP) continue;
    std::string path(base::text_of(bytes_at(segment.p_vaddr, segment.p_filesz)));
    return path.erase(std::min(path.find('\0'), path.size()));
  }
  return {};
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address, std::uint32_t flags) const {
  GElf_Phdr segment;
  for (int at = 0; gelf_getphdr(elf(), at, &segment) != nullptr; ++at) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
        address - segment.p_vaddr < segment.p_filesz) {
      return address - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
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

bool ElfFile::is_in_stubs(std::uint64_t address) const {
  constexpr std::array<std::string_view, 3> kSections{".plt", ".plt.sec", ".plt.got"};
  return std::ranges::any_of(kSections, [&](std::string_view name) {
    GElf_Shdr header;
    return gelf_getshdr(section(name), &header) != nullptr &&
           address - header.sh_addr < header.sh_size;
  });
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

std::vector<std::byte> ElfFile::bytes_at(std::uint64_t address, std::size_t size) const {
  GElf_Phdr header;
  for (int at = 0; gelf_getphdr(elf(), at, &header) != nullptr; ++at) {
    const std::uint64_t into = address - header.p_vaddr;
    if (header.p_type != PT_LOAD || into >= header.p_filesz) continue;
    std::vector<std::byte> bytes(std::min<std::uint64_t>(size, header.p_filesz - into));
    const ssize_t got =
        ::pread(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(header.p_offset + into));
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    return bytes;
  }
  return {};
}

std::string ElfFile::unpack_sections() {
  constexpr Elf64_Word kZstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack
  for (Elf_Scn* at = nullptr; (at = elf_nextscn(elf(), at)) != nullptr;) {
    GElf_Chdr packing;
    // libdw unpacks zlib's sections itself, and libelf may know zstd from version 0.189.
    if (gelf_getchdr(at, &packing) == nullptr || packing.ch_type == ELFCOMPRESS_ZLIB ||
        elf_compress(at, 0, 0) == 1) {
      continue;
    }
    if (packing.ch_type != kZstd) return fmt::format("an unknown method, {}", packing.ch_type);
    if (LOOKBACK_HAS_ZSTD == 0) return "zstd, and this build of Lookback has no libzstd";
    if (!unpack_zstd(at, packing.ch_size)) return "zstd, and are damaged or too large";
  }
  return {};
}

// libelf's copy of the section in memory is replaced, so that libdw finds it unpacked.
bool ElfFile::unpack_zstd([[maybe_unused]] Elf_Scn* section, [[maybe_unused]] std::size_t size) {
#if LOOKBACK_HAS_ZSTD
  Elf_Data* const data = elf_getdata(section, nullptr);
  const std::size_t head = gelf_fsize(elf(), ELF_T_CHDR, 1, EV_CURRENT);
  GElf_Shdr header;
  // A damaged size must not cost more memory than is really unpacked, so it is not cleared.
  std::unique_ptr<void, void (*)(void*)> room(std::malloc(size), std::free);
  if (data == nullptr || data->d_size < head || !room ||
      gelf_getshdr(section, &header) == nullptr ||
      ZSTD_decompress(room.get(), size, static_cast<const char*>(data->d_buf) + head,
                      data->d_size - head) != size) {
    return false;
  }
  data->d_buf = room.get();
  data->d_type = ELF_T_BYTE;
  data->d_size = header.sh_size = size;
  header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
  unpacked_.push_back(std::move(room));
  return gelf_update_shdr(section, &header) != 0;
#else
  return false;
#endif
}

bool ElfFile::finish_reading() {
  if (!fd_) return true;
  struct stat now {};
  const bool same = ::fstat(fd_.get(), &now) == 0 && now.st_size == status_.st_size &&
                    now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
  elf_cntl(elf(), ELF_C_FDDONE);
  fd_ = base::Descriptor();
  return same;
}

}  // namespace lookback::symbols
