// The two ways in which a lookback::Reader gets its records.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>

namespace lookback {

class Reader::Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual const Record* next(Duration timeout) = 0;
  [[nodiscard]] virtual bool at_end() const = 0;
  virtual int descriptor() = 0;
  [[nodiscard]] virtual std::string cursor() const = 0;
  virtual void seek(std::string_view cursor) = 0;
  [[nodiscard]] virtual std::vector<std::string> damage() const = 0;
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
};

namespace capture {

std::unique_ptr<Reader::Stream> open_stored_stream(std::string_view source,
                                                   const Selection& selection);
std::unique_ptr<Reader::Stream> open_live_stream(std::string_view process,
                                                 const Selection& selection, std::string_view from);

}  // namespace capture
}  // namespace lookback
