// What the library says on standard error. Call these with signals blocked.
#pragma once

#include <string_view>

namespace lookback::runtime {

// Notes which file is standard error, before main() can close it.
void remember_stderr() noexcept;

// Takes back the SIGPIPE or SIGXFSZ that it may cause.
void write_to_stderr(std::string_view text) noexcept;

// Says "lookback: WHERE: 'ITEM' CAUSE", about a mistake in what the user asked for. Says nothing if
// descriptor 2 has become another file, which may hold the program's data.
void warn(std::string_view where, std::string_view item, std::string_view cause) noexcept;

}  // namespace lookback::runtime
