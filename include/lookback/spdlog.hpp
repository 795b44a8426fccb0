// Records what a program logs with spdlog, so that it survives a crash.
//
//   spdlog::default_logger()->sinks().push_back(std::make_shared<lookback::SpdlogSink>());
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <spdlog/details/log_msg.h>
#include <spdlog/sinks/sink.h>

#include <lookback/api.h>

namespace lookback {

// Any thread may use it, and it takes no lock. It stores the message alone, and so has no pattern.
class SpdlogSink final : public spdlog::sinks::sink {
 public:
  void log(const spdlog::details::log_msg& logged) override {
    const lookback_message message = {sizeof message,
                                      {logged.payload.data(), logged.payload.size()},
                                      {logged.logger_name.data(), logged.logger_name.size()},
                                      logged.source.filename,
                                      static_cast<std::uint32_t>(logged.source.line),
                                      level_of(logged.level)};
    lookback_log(&message);
  }

  void flush() override {}
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

 private:
  static std::uint32_t level_of(spdlog::level::level_enum level) {
    if (level == spdlog::level::trace) return LOOKBACK_LEVEL_TRACE;
    if (level == spdlog::level::debug) return LOOKBACK_LEVEL_DEBUG;
    if (level == spdlog::level::info) return LOOKBACK_LEVEL_INFO;
    return level == spdlog::level::warn ? LOOKBACK_LEVEL_WARN : LOOKBACK_LEVEL_ERROR;
  }
};

}  // namespace lookback
