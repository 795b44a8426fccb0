#include <lookback/record.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/verbs.hpp"
#include "output/output.hpp"
#include "recorder/signals.hpp"

int main(int count, char** words) {
  using namespace lookback::cli;
  lookback::recorder::turn_write_signals_into_errors();
  int failure_status = kFailed;
  try {
    return dispatch({words + 1, words + count}, failure_status);
  } catch (const lookback::output::OutputClosed&) {
    return kDone;
  } catch (const lookback::UsageError& error) {
    say(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    say("out of memory");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return failure_status;
}
