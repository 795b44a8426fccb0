// Records what a program logs with glog 0.6 or later, so that it survives a crash.
//
//   google::AddLogSink(new lookback::GlogSink);
#pragma once

#include <cstddef>
#include <cstdint>

#include <glog/logging.h>

#include <lookback/api.h>

namespace lookback {

class GlogSink final : public google::LogSink {
 public:
  GlogSink() = default;
  GlogSink(const GlogSink&) = delete;
  GlogSink& operator=(const GlogSink&) = delete;
  // Otherwise glog would go on calling it.
  ~GlogSink() override { google::RemoveLogSink(this); }

  using google::LogSink::send;
  void send(google::LogSeverity severity, const char* full_filename, const char* /*base_filename*/,
            int line, const google::LogMessageTime& /*time*/, const char* text,
            std::size_t size) override {
    const lookback_message message = {sizeof message,
                                      {text, size},
                                      {nullptr, 0},
                                      full_filename,
                                      static_cast<std::uint32_t>(line),
                                      level_of(severity)};
    lookback_log(&message);
  }

 private:
  static std::uint32_t level_of(google::LogSeverity severity) {
    if (severity == google::GLOG_INFO) return LOOKBACK_LEVEL_INFO;
    return severity == google::GLOG_WARNING ? LOOKBACK_LEVEL_WARN : LOOKBACK_LEVEL_ERROR;
  }
};

}  // namespace lookback
