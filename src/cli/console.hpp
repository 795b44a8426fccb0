// What the command says. Results go to standard output, and all else to standard error.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::cli {

// "lookback: TEXT" on standard error, made safe for a terminal.
void say(std::string_view text);

// One line on a terminal that is rewritten in place, until the next say().
void show_progress(std::string_view text);

// Throws OutputClosed if nobody reads it.
void write_out(std::string_view text);

// Says each sentence, and returns the exit status that they call for.
int report_damage(const std::vector<std::string>& damage);

// Aligned columns under their headings. Each cell is made safe for a terminal.
std::string table(const std::vector<std::vector<std::string>>& rows);

// As a JSON string, and as one word of a shell command.
std::string json_string(std::string_view text);
std::string shell_word(std::string_view text);

// "none lost", or "1,200 lost (1,000 overwritten, 200 full)".
std::string losses_text(const std::map<std::string, std::uint64_t>& losses);

}  // namespace lookback::cli
