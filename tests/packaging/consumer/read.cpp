// Writes a trace through the installed reader library and reads it back.
#include <cstdio>

#include <lookback/reader.hpp>

int main() {
  const lookback::Origin origin{.pid = 1, .tid = 1};
  const auto trace = lookback::create_trace("trace", true);
  trace->write({.type = &lookback::intern({.name = "consumer.hello"}), .origin = &origin});
  trace->finish();
  for (const lookback::Record& record : lookback::Reader::open("trace")) {
    std::puts(record.type->name.c_str());
  }
}
