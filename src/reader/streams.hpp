// The two ways in which a lookback::Reader gets its records.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>

#include "buffer/follower.hpp"
#include "model/stacks.hpp"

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
  [[nodiscard]] virtual const buffer::Cursor& cursor() const = 0;
  virtual void seek(std::string_view cursor) = 0;
  [[nodiscard]] virtual std::vector<std::string> damage() const = 0;
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
};

namespace reader {

std::unique_ptr<Reader::Stream> open_stored_stream(std::string_view source,
                                                   const Selection& selection);
// Without a pool, each stack lasts only as long as its record.
std::unique_ptr<Reader::Stream> open_live_stream(std::string_view process,
                                                 const Selection& selection, std::string_view from,
                                                 model::StackPool* stacks);

}  // namespace reader
}  // namespace lookback
