#include "cli/console.hpp"

#include <poll.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "output/output.hpp"

namespace lookback::cli {

void write_out(std::string_view text) {
  output::Output output(STDOUT_FILENO);
  output.buffer().append(text);
  output.flush();
}

bool output_is_closed() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

int report_damage(const std::vector<std::string>& damage) {
  for (const std::string& sentence : damage) say("damaged: " + sentence);
  return damage.empty() ? kDone : kDamaged;
}

}  // namespace lookback::cli
