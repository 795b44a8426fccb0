// Logs through the logger that its argument names, and dies.
#define SPDLOG_ACTIVE_LEVEL SPDLOG_LEVEL_TRACE
#include <spdlog/spdlog.h>

#include <csignal>
#include <string_view>

#include <lookback/glog.hpp>
#include <lookback/spdlog.hpp>

int main(int /*count*/, char** words) {
  if (std::string_view(words[1]) == "spdlog") {
    spdlog::logger logger("db", std::make_shared<lookback::SpdlogSink>());
    logger.set_level(spdlog::level::trace);
#line 100
    SPDLOG_LOGGER_TRACE(&logger, "off by default");
    SPDLOG_LOGGER_DEBUG(&logger, "{} of {{}}", 1);
    SPDLOG_LOGGER_WARN(&logger, "retry");
    SPDLOG_LOGGER_CRITICAL(&logger, "giving up");
    logger.info("from nowhere");
    raise(SIGKILL);
  }
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(words[0]);
  google::InstallFailureFunction([]() __attribute__((noreturn)) { std::_Exit(3); });
  {
    lookback::GlogSink gone;
    google::AddLogSink(&gone);
  }
  static lookback::GlogSink sink;
  google::AddLogSink(&sink);
#line 200
  LOG(INFO) << 1 << " of {}";
  LOG(WARNING) << "retry";
  LOG(FATAL) << "giving up";
}
