#pragma once

#include <csignal>
#include <string>

#include "support/end_to_end.hpp"

namespace lookback::testing {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

class Adapters : public EndToEnd {
 protected:
  static std::string program(const std::string& name) {
    return ADAPTERS_PROGRAMS "/adapters_" + name;
  }
  static std::string source(const std::string& name) {
    return ADAPTERS_SOURCE_DIR "/tests/adapters/programs/" + name;
  }

  [[nodiscard]] bool has(const std::string& command) const {
    return run({"sh", "-c", "command -v " + command}).status == 0;
  }

  [[nodiscard]] Child start_server(const Environment& environment = {}) const {
    Child server = start({program("server")}, environment);
    EXPECT_EQ(server.read_line(), "ready");
    return server;
  }

  static void ask(Child& server, const std::string& request) {
    server.write_line(request);
    EXPECT_EQ(server.read_line(), "done");
  }
};

// A program in a real terminal, that of a tmux server of its own.
class InTerminal : public Adapters {
 protected:
  void SetUp() override {
    if (!has("tmux")) GTEST_SKIP() << "missing package: tmux";
  }
  // Some programs outlive their terminal. The one in a pane leads its own process group.
  void TearDown() override {
    for (const std::string& pid : lines_of(tmux({"list-panes", "-a", "-F", "#{pane_pid}"}).out))
      ::kill(-std::stoi(pid), SIGKILL);
    (void)tmux({"kill-server"});
  }

  [[nodiscard]] Outcome tmux(const Arguments& arguments) const {
    return run(join({"env", "-u", "TMUX", "tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket"},
                    arguments),
               {{"SHELL", "/bin/sh"}});
  }
  void open_terminal(const std::string& command, int columns, int rows) const {
    const Outcome outcome = tmux(
        {"new-session", "-d", "-x", std::to_string(columns), "-y", std::to_string(rows), command});
    ASSERT_EQ(outcome.status, 0) << outcome;
  }
  void press(const std::string& key) const { EXPECT_EQ(tmux({"send-keys", key}).status, 0); }

  // Waits until the screen matches.
  void expect_screen(const ::testing::Matcher<std::string>& wanted) const {
    std::string screen;
    const bool is_shown = wait_until([&] {
      return wanted.Matches(screen = tmux({"capture-pane", "-p"}).out);
    });
    EXPECT_TRUE(is_shown) << ::testing::DescribeMatcher<std::string>(wanted) << '\n' << screen;
  }
};

}  // namespace lookback::testing
