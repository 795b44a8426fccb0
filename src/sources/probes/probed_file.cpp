#include "sources/probes/probed_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <fstream>

#include "filter/glob.hpp"
#include "symbols/address_space.hpp"
#include "symbols/debug_files.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

// Only the loader knows all its own rules. With --list, it runs none of the program's code.
std::vector<std::string> libraries_of(std::string loader, const std::string& program) {
  // A file can name any program for its loader, and listing the file must not run that.
  if (struct stat status{}; !loader.starts_with('/') ||
                            !symbols::base_name(loader).starts_with("ld-") ||
                            ::stat(loader.c_str(), &status) != 0 || status.st_uid != 0) {
    return {};
  }
  const base::Descriptor output(memfd_create("libraries", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::string option = "--list";
  std::error_code error;
  std::string path = std::filesystem::canonical(program, error);
  const std::array<char*, 4> words{loader.data(), option.data(), path.data(), nullptr};
  if (pid_t pid = 0; posix_spawn(&pid, words[0], &actions, nullptr, words.data(), environ) == 0) {
    while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  posix_spawn_file_actions_destroy(&actions);
  // Each line is "NAME => PATH (ADDRESS)", or only the last two.
  std::vector<std::string> paths;
  std::ifstream lines(fmt::format("/proc/self/fd/{}", output.get()));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t arrow = line.find(" => ");
    const std::size_t start = arrow != std::string::npos ? arrow + 4 : line.find('/');
    if (start < line.rfind(" (")) paths.push_back(line.substr(start, line.rfind(" (") - start));
  }
  return paths;
}

}  // namespace

bool ProbedFile::is_runtime() const { return symbols::is_runtime_library(path_); }

bool ProbedFile::is_named(std::string_view name) const {
  const std::string_view file = symbols::base_name(path_);
  return name == path_ || filter::glob_matches(name, file) ||
         (file.starts_with(name) && file.find(".so") != std::string_view::npos &&
          std::string_view(".-").find(file[name.size()]) != std::string_view::npos);
}

symbols::ElfFile* ProbedFile::debug_file() {
  if (!debug_file_) {
    debug_file_ = file_->section(".debug_info") != nullptr
                      ? nullptr
                      : symbols::open_debug_file(*file_, path_, pid_, notes_);
  }
  return debug_file_->get();
}

const std::vector<symbols::ElfSymbol>& ProbedFile::functions() {
  if (functions_) return *functions_;
  std::vector<symbols::ElfSymbol>& all = functions_.emplace(file_->named_symbols());
  if (const symbols::ElfFile* const debug = debug_file())
    std::ranges::copy(debug->named_symbols(), std::back_inserter(all));
  std::erase_if(all, [](const symbols::ElfSymbol& each) {
    const int type = GELF_ST_TYPE(each.entry.st_info);
    return each.entry.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC);
  });
  return all;
}

const symbols::SymbolTable& ProbedFile::symbols() {
  return symbols_ ? *symbols_ : symbols_.emplace(*file_, debug_file());
}

symbols::DebugInfo& ProbedFile::debug_info() {
  if (debug_info_) return *debug_info_;
  symbols::ElfFile& source = debug_file() != nullptr ? *debug_file() : *file_;
  source.unpack_sections();
  return debug_info_.emplace(source);
}

symbols::CallFrames& ProbedFile::call_frames() {
  return call_frames_ ? *call_frames_ : call_frames_.emplace(*file_, debug_info().dwarf());
}

ProbedFile* ProbedFiles::add(const std::string& path, std::unique_ptr<symbols::ElfFile> file,
                             std::uint32_t pid) {
  if (!file) return nullptr;
  const std::pair key(file->status().st_dev, file->status().st_ino);
  return &files_.try_emplace(key, path, std::move(file), pid, notes_).first->second;
}

ProbedFile* ProbedFiles::at(const std::string& path) {
  std::error_code error;
  return add(std::filesystem::canonical(path, error), symbols::ElfFile::open(path), 0);
}

std::vector<ProbedFile*> ProbedFiles::of_process(std::uint32_t pid) {
  std::vector<ProbedFile*> files;
  for (const symbols::Mapping& mapping : symbols::read_mappings(pid)) {
    const std::optional<symbols::FileIdentity> identity = symbols::module_file_of(mapping);
    if (!identity || !identity->path.starts_with('/')) continue;
    // This reaches even a library that an upgrade has replaced, but only with privilege.
    auto file = symbols::ElfFile::open(
        fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end));
    ProbedFile* const probed =
        add(identity->path, file ? std::move(file) : symbols::open_same_file(*identity), pid);
    if (std::ranges::count(files, probed) == 0) files.push_back(probed);
  }
  // Libraries are mapped downwards, and the first to be loaded is the first to be searched.
  if (!files.empty()) std::reverse(files.begin() + 1, files.end());
  return files;
}

std::vector<ProbedFile*> ProbedFiles::of(const Target& target) {
  std::vector<ProbedFile*> files;
  if (!target.program) {
    files = of_process(static_cast<std::uint32_t>(target.pid));
  } else if (ProbedFile* const program = at(*target.program)) {
    files = {program};
    if (const std::string loader = program->elf().interpreter(); !loader.empty()) {
      for (const std::string& path : libraries_of(loader, *target.program))
        files.push_back(at(path));
    }
  }
  std::erase(files, nullptr);
  return files;
}

std::vector<ProbedFile*> ProbedFiles::named(const std::string& name,
                                            const std::vector<ProbedFile*>& files) {
  if (name.empty()) return files;
  std::vector<ProbedFile*> found;
  std::ranges::copy_if(files, std::back_inserter(found),
                       [&name](const ProbedFile* file) { return file->is_named(name); });
  if (!found.empty()) return found;
  if (ProbedFile* const file = at(name)) return {file};
  throw UsageError(fmt::format(
      "'{}' is neither a file that the program has loaded nor the path of a program or a library",
      name));
}

}  // namespace lookback::sources
