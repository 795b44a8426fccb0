// DuckDB's own program writes the Parquet files. Its library is not linked, since it is 60 MB and
// is often built against a newer C++ library than the one that this command has loaded.
#pragma once

#include <filesystem>
#include <string>

namespace lookback::output {

class DuckDb {
 public:
  // Looks on the PATH. Throws Error, which says how to get it, if it is not there.
  DuckDb();

  // Runs `sql` in `folder`, without the user's settings and without downloads. Throws Error.
  void run(const std::filesystem::path& folder, const std::string& sql) const;

 private:
  std::filesystem::path program_;
};

}  // namespace lookback::output
