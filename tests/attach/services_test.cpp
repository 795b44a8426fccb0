// The recipes of docs/recipes.md, on the distribution's own Redis and PostgreSQL, which are running
// before the recorder starts. They listen only on sockets in the test's folder.
#include <glob.h>

#include "fixture.hpp"

namespace lookback::testing {
namespace {

using Services = WithProbes;

TEST_F(Services, OneSlowKeysAmongManyRedisCommandsIsFoundAndExplained) {
  // The package with the tools has the server under this name, and starts no service.
  if (!has_program("redis-check-rdb")) GTEST_SKIP() << "missing package: redis-tools";
  const Child server = start({"bash", "-c",
                              "exec -a redis-server redis-check-rdb --port 0 --unixsocket "
                              "redis.sock --save '' --enable-debug-command yes"});
  const auto ask = [this](const Arguments& words) {
    return run(join({"redis-cli", "-s", "redis.sock"}, words)).out;
  };
  ASSERT_TRUE(wait_until([&] { return ask({"ping"}) == "PONG\n"; }));
  ASSERT_EQ(ask({"debug", "populate", "1000000"}), "OK\n");
  Child recorder = attach(server, {"--probe", "command=call", "--waits", "--sample", "999"});
  for (const bool is_last : {false, true}) {
    run({"redis-benchmark", "-s", "redis.sock", "-t", "get", "-n", "1000", "-c", "2", "-q"});
    if (!is_last) ask({"keys", "*nothing*"});
  }
  stop(recorder);
  EXPECT_GT(edges("command", "end").size(), 2000);
  const Outcome explained = lookback({"explain", "t", "command"});
  EXPECT_THAT(explained.out, HasSubstr("keysCommand")) << explained;
}

std::string postgres_folder() {
  glob_t found{};
  std::string folder;
  if (glob("/usr/lib/postgresql/*/bin/postgres", 0, nullptr, &found) == 0)
    folder = std::filesystem::path(found.gl_pathv[0]).parent_path();
  globfree(&found);
  return folder;
}

TEST_F(Services, PostgresQueryNamesItsTextAndTheBackendThatHeldItsRow) {
  const std::string bin = postgres_folder();
  if (bin.empty())
    GTEST_SKIP() << "PostgreSQL's server is not installed, since its package starts a service";
  const Arguments as_user{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
  std::filesystem::permissions(work_folder(), std::filesystem::perms::all);
  ASSERT_EQ(run(join(as_user, {bin + "/initdb", "-N", "-A", "trust", "-U", "test", "data"})).status,
            0);
  Child server = start(join(as_user, {bin + "/postgres", "-D", "data", "-h", "", "-k",
                                      work_folder(), "-F", "-c", "deadlock_timeout=1h"}));
  const Arguments client{bin + "/psql", "-h", work_folder(), "-U", "test", "-qAtX", "postgres"};
  const auto ask = [&](const std::string& sql) { return run(join(client, {"-c", sql})); };
  ASSERT_TRUE(
      wait_until([&] { return ask("create table stock as select 1 as count").status == 0; }));
  Child holder = start(client);
  holder.write_line("begin; update stock set count = 2; select pg_backend_pid();");
  const std::string holder_pid = holder.read_line();

  Child recorder =
      attach(server, {"--children", "--waits", "--usdt",
                      "postgresql:query__start(sql=arg0:str),postgresql:query__done()"});
  const std::string sql = "update stock set count = count + 1";
  Child victim = start(join(client, {"-c", sql}));
  ASSERT_TRUE(wait_until([&] {
    return ask("select count(*) from pg_stat_activity where wait_event_type = 'Lock' and now() - "
               "query_start > '0.5s'")
               .out == "1\n";
  }));
  holder.write_line("commit;");
  EXPECT_EQ(victim.wait().status, 0);
  stop(recorder);
  const Json answer = parse_json(lookback({"explain", "t", "query", "--json", "--pair",
                                           "query=postgresql:query__start,postgresql:query__done"})
                                     .out);
  EXPECT_EQ(answer["span"]["fields"]["sql"], sql);
  EXPECT_GE(answer["span"]["duration_ns"], 400'000'000);
  EXPECT_THAT(answer.value("verdict", ""),
              HasSubstr("until postgres (" + holder_pid + "/" + holder_pid + ") woke it"));
  EXPECT_THAT(answer.dump(), HasSubstr("XactLockTableWait"));
  holder.finish();
  server.signal(SIGINT);
  server.wait();
}

}  // namespace
}  // namespace lookback::testing
