#include "output/parquet.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/error.hpp"
#include "model/keys.hpp"
#include "output/duckdb.hpp"
#include "output/output.hpp"
#include "output/rows.hpp"

namespace lookback::output {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kRowsInMemory = std::size_t{32} << 10;  // bytes, for each partition
constexpr const char* kWaitingFolder = ".lookback-rows";

void make_private_folders(const fs::path& path) {
  if (std::error_code ignored; path.empty() || fs::is_directory(path, ignored)) return;
  make_private_folders(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && (errno != EEXIST || path.has_filename())) {
    base::fail("cannot create the folder " + path.string());
  }
}

// Removes what an earlier export wrote in `folder`, and nothing else. No link is followed.
void remove_parts(const fs::path& folder) {
  if (std::error_code ignored; !fs::is_directory(fs::symlink_status(folder, ignored))) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with("host=") || name.starts_with("date=")) remove_parts(entry.path());
    if (name.starts_with("part-") && name.ends_with(".parquet")) fs::remove(entry.path());
  }
  rmdir(folder.c_str());
}

void prepare_tables(const fs::path& folder, bool force) {
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw Error(folder.string() + " exists and is not a folder: choose another name");
  }
  make_private_folders(folder);
  if (!force && !fs::is_empty(folder)) {
    throw Error(folder.string() +
                " is not empty: choose another folder, or use --force to replace the tables in it");
  }
  for (const Table table : kTables) remove_parts(folder / table_name(table));
  fs::remove_all(folder / kWaitingFolder);
  make_private_folders(folder / kWaitingFolder);
}

// As Hive escapes a partition's value, which DuckDB and Spark undo.
std::string partition_value(std::string_view text) {
  std::string value;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || c == '-' || c == '.' || c == '_';
    value += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return value;
}

// As DuckDB's read_json() takes them.
std::string table_columns(Table table) {
  std::string text;
  for (const ColumnInfo& column : columns_of(table))
    text += fmt::format("{}{}: '{}'", text.empty() ? "{" : ", ", column.name, column.type);
  return text + '}';
}

// The members of a JSON object, for DuckDB to convert. It reads "nan" and "inf" as those doubles.
class JsonRow final : public TableRow {
 public:
  explicit JsonRow(base::JsonWriter& json) : json_(json) {}

  [[nodiscard]] bool wants(Column /*column*/) const override { return true; }
  void set_integer(Column column, std::int64_t value) override { key(column).value(value); }
  void set_real(Column column, double value) override { key(column).value(value); }
  void set_text(Column column, std::string_view value) override { key(column).value(value); }
  void set_boolean(Column column, bool value) override { key(column).value(value); }
  void set_json(Column column, std::string_view value) override { key(column).raw(value); }

 private:
  base::JsonWriter& key(Column column) { return json_.key(column_name(column)); }

  base::JsonWriter& json_;
};

class ParquetTables final : public TableWriter {
 public:
  ParquetTables(fs::path folder, ParquetOptions options)
      : folder_(std::move(folder)),
        waiting_(folder_ / kWaitingFolder),
        options_(std::move(options)) {
    prepare_tables(folder_, options_.force);
  }
  ~ParquetTables() override {
    std::error_code ignored;
    fs::remove_all(waiting_, ignored);
  }

  void write(const Record& record, const state::Kin* kin) override {
    for (const Table table : tables_of(record)) write_row(table, record, kin);
  }

  void write_row(Table table, const Record& record, const state::Kin* kin) {
    const TableSource& source = options_.sources.at(model::number_of(record.source));
    Part& part = part_for(table, source.host, model::start_of(record));
    const std::size_t before = part.rows.size();
    base::JsonWriter json(part.rows);
    JsonRow row(json.open());
    rows_.fill(row, table, record, kin, source.name);
    json.close();
    part.rows.put('\n');
    const std::size_t size = part.rows.size() - before;
    part.bytes += size;
    part.longest_row = std::max(part.longest_row, size);
    waiting_bytes_ += size;
    if (part.rows.size() >= kRowsInMemory) spill(part);
    if (waiting_bytes_ < options_.waiting_bytes) return;
    convert(
        std::ranges::max_element(parts_, {}, [](const auto& each) { return each.second.bytes; }));
  }

  // A query on a table without a file would fail, so each gets one.
  void finish() override {
    for (const Table table : kTables) {
      if (!begun_.contains(table)) {
        part_for(table, options_.sources.front().host, first_.value_or(Time{}));
      }
    }
    while (!parts_.empty()) convert(parts_.begin());
  }

 private:
  using Day = std::chrono::sys_days;
  using Key = std::tuple<Table, Day, std::string_view>;  // and the host
  struct Part {
    std::string name;
    base::ByteBuffer rows{};  // those not yet in its waiting file
    std::uint64_t bytes = 0;
    std::size_t longest_row = 0;
  };
  using Parts = std::map<Key, Part>;

  // The time in a file's name keeps the files of separate exports apart.
  Part& part_for(Table table, std::string_view host, Time time) {
    Part& part = parts_[{table, std::chrono::floor<std::chrono::days>(time), host}];
    if (part.name.empty()) {
      part.name = fmt::format("part-{}-{}", base::nanoseconds_of(time), ++files_);
      begun_.insert(table);
      first_ = first_.value_or(time);
    }
    return part;
  }

  void spill(Part& part) const {
    const fs::path path = waiting_ / part.name;
    const base::Descriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file) base::fail("cannot write " + path.string());
    Output output(file.get());
    output.buffer().append(part.rows.bytes());
    output.flush();
    part.rows.clear_and_trim(2 * kRowsInMemory);
  }

  // No recorded text and no path of the user's is in the SQL. Spark can't read nanosecond times.
  void convert(Parts::iterator place) {
    const auto& [table, day, host] = place->first;
    Part& part = place->second;
    spill(part);
    duckdb_.run(waiting_,
                fmt::format("SET threads = 1; SET TimeZone = 'UTC'; "
                            "COPY (SELECT make_timestamp(time_ns // 1000)::TIMESTAMPTZ AS time, * "
                            "FROM read_json('{}', format = 'newline_delimited', columns = {}, "
                            "maximum_object_size = {})) "
                            "TO 'out' (FORMAT parquet, COMPRESSION zstd);",
                            part.name, table_columns(table),
                            std::max(part.longest_row + 1, std::size_t{1} << 20)));
    const fs::path partition =
        folder_ / table_name(table) / ("host=" + partition_value(host)) /
        fmt::format("date={:%Y-%m-%d}", base::utc_parts(std::chrono::system_clock::to_time_t(day)));
    make_private_folders(partition);
    fs::permissions(waiting_ / "out", fs::perms::owner_read | fs::perms::owner_write);
    fs::rename(waiting_ / "out", partition / (part.name + ".parquet"));
    fs::remove(waiting_ / part.name);
    waiting_bytes_ -= part.bytes;
    parts_.erase(place);
  }

  DuckDb duckdb_;
  fs::path folder_;
  fs::path waiting_;
  ParquetOptions options_;
  RowFiller rows_;
  Parts parts_;
  std::set<Table> begun_;
  std::optional<Time> first_;
  std::uint64_t waiting_bytes_ = 0;
  std::uint64_t files_ = 0;
};

}  // namespace

std::unique_ptr<TableWriter> parquet_tables(const std::filesystem::path& folder,
                                            ParquetOptions options) {
  return std::make_unique<ParquetTables>(folder, std::move(options));
}

}  // namespace lookback::output
