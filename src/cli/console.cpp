#include "cli/console.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "output/output.hpp"

namespace lookback::cli {

void write_out(std::string_view text) {
  output::Output output(STDOUT_FILENO);
  output.buffer().append(text);
  output.flush();
}

int report_damage(const std::vector<std::string>& damage) {
  for (const std::string& sentence : damage) say("damaged: " + sentence);
  return damage.empty() ? kDone : kDamaged;
}

}  // namespace lookback::cli
