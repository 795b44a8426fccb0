#include "lttng/fixture.hpp"

#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace lookback::testing {

std::string succeeded(const Outcome& outcome) {
  if (outcome.status != 0) throw std::runtime_error(::testing::PrintToString(outcome));
  return outcome.out;
}

std::optional<std::string> BesideLttng::why_no_lttng() const {
  if (run({"sh", "-c", "command -v lttng-sessiond && pkg-config 'lttng-ust >= 2.13'"}).status !=
      0) {
    return "missing package: lttng-tools and liblttng-ust-dev, 2.13 or later";
  }
  if (run({"sh", "-c", "ls /var/run/lttng/lttng-ust-sock-*"}).status == 0) {
    return "the system's session daemon would take part: systemctl stop lttng-sessiond";
  }
  return std::nullopt;
}

std::string BesideLttng::lttng_trace_of_every_macro(const Arguments& contexts) {
  constexpr unsigned kNobody = 65534;
  const std::string home = lttng_home_.path();
  const std::string program = home + "/every_macro";
  succeeded(run({C_COMPILER, "-I" + kProgramSources, kProgramSources + "/every_macro.c",
                 kProgramSources + "/messages.c", kProgramSources + "/classic.c",
                 kProgramSources + "/modern.c", "-o", program, "-llttng-ust", "-ldl"}));
  std::filesystem::permissions(program, std::filesystem::perms{0755});

  // Root's daemon would be the system's.
  Arguments as_user{"env", "--chdir=" + home, "HOME=" + home, "LTTNG_HOME=" + home,
                    "LTTNG_UST_REGISTER_TIMEOUT=-1"};
  if (geteuid() == 0) {
    if (chown(home.c_str(), kNobody, kNobody) != 0) throw std::runtime_error("chown " + home);
    const std::string id = std::to_string(kNobody);
    as_user = join({"setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups"}, as_user);
  }
  const auto lttng = [&](const Arguments& arguments) {
    return run(join(join(as_user, {"lttng", "--no-sessiond"}), arguments));
  };

  // Its only network socket, for Java and Python agents, is bound to the loopback address.
  Child daemon = start(join(as_user, {"lttng-sessiond", "--no-kernel"}));
  if (!wait_until([&] { return daemon.has_ended() || lttng({"list"}).status == 0; }) ||
      daemon.has_ended()) {
    throw std::runtime_error("lttng-sessiond did not start: " + daemon.err());
  }
  succeeded(lttng({"create", "test", "--output=" + home + "/trace"}));
  succeeded(lttng({"enable-channel", "--userspace", "--subbuf-size=64k", "main"}));
  succeeded(lttng(
      {"enable-event", "--userspace", "--channel=main", "modern:*,classic:*,lttng_ust_trace*"}));
  for (const std::string& name : contexts) succeeded(lttng({"add-context", "-u", "-t", name}));
  succeeded(lttng({"start"}));
  succeeded(run(join(as_user, {program})));
  succeeded(lttng({"destroy", "test"}));
  daemon.signal(SIGTERM);
  daemon.wait();
  return home + "/trace";
}

Records BesideLttng::recorded(const Arguments& program, const Arguments& options) const {
  succeeded(
      lookback(join(join({"record", "-o", "trace", "--force"}, options), join({"--"}, program))));
  return print("trace", {"--events", "-lookback.*"});
}

std::vector<std::string> BesideLttng::babeltrace_payloads(const std::string& trace) const {
  std::vector<std::string> events;
  for (const std::string& line :
       lines_of(succeeded(run({"babeltrace2", "--names=scope,payload", "--fields=emf", trace})))) {
    const std::size_t payload = line.find("event.fields = ");
    const std::size_t name_end = line.find(": ");
    const std::size_t name = line.rfind(' ', name_end) + 1;
    if (line.compare(name, 9, "lookback.") == 0) continue;
    events.push_back(line.substr(name, name_end - name) + ' ' + line.substr(payload));
  }
  return events;
}

void BesideLttng::compile(const Arguments& command) const {
  const std::string root = SOURCE_ROOT;
  const std::string library = LIBRARY_FOLDER;
  succeeded(run(join(
      command, {"-I" + root + "/compat/lttng/include", "-I" + root + "/include", "-L" + library,
                "-Wl,-rpath," + library, "-Wl,--as-needed", "-llookback", "-ldl"})));
}

}  // namespace lookback::testing
