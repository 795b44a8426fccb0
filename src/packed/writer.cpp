#include "packed/writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <random>

#include "base/durations.hpp"
#include "base/error.hpp"
#include "base/host.hpp"
#include "ctf/sidecar.hpp"
#include "packed/compression.hpp"

namespace lookback::packed {
namespace {

constexpr std::size_t kBlockPayload = std::size_t{4} << 20;
constexpr Duration kLate = std::chrono::seconds(2);

std::array<char, 8> magic_bytes() {
  return base::load<std::array<char, 8>>(base::bytes_of(kMagic).data());
}

base::Descriptor create_file(const std::filesystem::path& path, bool force) {
  require_zstd();
  if (path == "-") {
    if (::isatty(STDOUT_FILENO) != 0)
      throw UsageError("a packed file is not for a terminal: send it to a file or a pipe");
    return base::Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw Error(
        fmt::format("{} is a folder, and --pack writes one file: name that", path.string()));
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), ignored);
  base::Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) base::fail("cannot create " + path.string());
  if (!S_ISREG(status.st_mode)) {
    // A pipe that this could read would never tell that its reader has gone.
    file = base::Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file) base::fail("cannot open " + path.string());
    return file;
  }
  if (status.st_size != 0) {
    std::array<char, 8> start{};
    if (::pread(file.get(), start.data(), start.size(), 0) < 0 || start != magic_bytes())
      throw Error(fmt::format(
          "{} exists and is no packed file, so even --force leaves it: choose another name",
          path.string()));
    if (!force)
      throw Error(
          fmt::format("{} exists: choose another name, or replace it with --force", path.string()));
    if (::flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw Error(fmt::format("{} is still being written: choose another name", path.string()));
    // Whoever is reading the old file keeps it.
    const std::filesystem::path old = std::filesystem::canonical(path, ignored);
    if (::unlink(old.c_str()) != 0) base::fail("cannot replace " + path.string());
    return create_file(old, false);
  }
  ::flock(file.get(), LOCK_EX);
  return file;
}

}  // namespace

Writer::Writer(const std::filesystem::path& path, const WriterOptions& options)
    : name_(path == "-" ? "standard output" : path.string()),
      is_own_file_(path != "-"),
      file_(create_file(path, options.force)),
      block_records_(options.block_records),
      host_(options.host ? *options.host : base::own_host()),
      file_id_(std::uint64_t{std::random_device()()} << 32 | std::random_device()()) {
  const Start start{magic_bytes(), kFormatVersion, ~kFormatVersion};
  append(std::as_bytes(std::span(&start, 1)));
  append_about();
}

Writer::~Writer() {
  try {
    if (!is_finished_) flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A reader will tell that the file is unfinished.
  }
}

BlockEncoder& Writer::block_for(Time first, Time last) {
  latest_ = std::max(latest_, last);
  Filling& filling = base::between(last, latest_) > kLate ? late_ : usual_;
  const BlockEncoder& block = *filling.block;
  // Records of one time stay in one block where they can, which alone keeps their order.
  const std::size_t slack = first == filling.last ? 4 : 1;
  if (block.records() >= slack * block_records_ || block.payload_size() >= slack * kBlockPayload)
      [[unlikely]]
    seal(filling, true);
  filling.last = last;
  return *filling.block;
}

void Writer::write(const Record& record) { block_for(record.time, record.time).add(record); }

void Writer::write_run(const model::Run& run) {
  block_for(run.items.front().time, run.items.back().time).add(run);
}

void Writer::note_fate(std::uint32_t pid, const stream::Fate& fate) {
  stream::update(fates_[pid], fate);
  changed_fates_[pid] = fates_[pid];
}

void Writer::wait_for_packing() {
  worker_.wait();
  if (failure_) std::rethrow_exception(failure_);
}

void Writer::seal(Filling& filling, bool is_full) {
  wait_for_packing();
  if (filling.block->records() == 0) return;
  filling.block.swap(packed_);
  // With two CPUs, the program has one, and a third thread would only get in the way.
  if (is_full && std::thread::hardware_concurrency() > 2) worker_.start_thread();
  worker_.post([this] {
    pack(*packed_);
    packed_->clear();
  });
}

void Writer::pack(const BlockEncoder& block) {
  Section section{SectionKind::block};
  const Summary summary = block.summarise();
  put_summary(section.summary, summary);
  body_.clear();
  block.encode(body_);
  compress(body_, section.body);
  append(section);
  outliner_.add(block, summary.times);
  if (outliner_.is_due()) append(outliner_.take());
}

void Writer::flush() {
  seal(late_, false);
  seal(usual_, false);
  wait_for_packing();
  if (!changed_fates_.empty()) append_about();
}

void Writer::sync(std::string bookmark) {
  flush();
  bookmark_ = std::move(bookmark);
  append_bookmark();
  if (::fdatasync(file_.get()) != 0) base::fail("cannot write " + name_);
}

void Writer::finish() {
  flush();
  is_finished_ = true;
  outliner_.finish();
  if (outliner_.is_due()) append(outliner_.take());
  if (bookmark_) append_bookmark();
  const Tail tail{size_, magic_bytes()};
  Section index{SectionKind::index};
  compress(index_, index.body);
  append(index);
  append(std::as_bytes(std::span(&tail, 1)));
  if (bookmark_ && ::fdatasync(file_.get()) != 0) base::fail("cannot write " + name_);
  file_ = base::Descriptor();
}

void Writer::append_about() {
  Section section{SectionKind::about};
  section.summary.append(ctf::about_text({host_, std::exchange(changed_fates_, {})}));
  append(section);
}

void Writer::append_bookmark() {
  Section section{SectionKind::bookmark};
  section.summary.append(bookmark_.value_or(""));
  append(section);
}

void Writer::append(const Section& section) {
  if (section.kind != SectionKind::bookmark || is_finished_) {
    put_number(index_.bytes, static_cast<std::uint32_t>(section.kind));
    put_number(index_.bytes, size_ - std::exchange(last_offset_, size_.load()));
    put_text(index_.bytes, section.summary.text());
  }
  base::ByteBuffer whole;
  whole.put(head_of(section, file_id_));
  whole.append(section.summary.bytes());
  whole.append(section.body.bytes());
  append(whole.bytes());
}

void Writer::append(ByteView bytes) {
  if (!base::write_all(file_.get(), bytes)) {
    failure_ = std::make_exception_ptr(
        Error(fmt::format("cannot write {}: {}", name_, base::error_text(errno))));
    // Half a section would read as damage. A pipe can't take it back.
    if (is_own_file_) {
      [[maybe_unused]] const int result =
          ::ftruncate(file_.get(), static_cast<off_t>(size_.load()));
    }
    std::rethrow_exception(failure_);
  }
  size_ += bytes.size();
}

}  // namespace lookback::packed
