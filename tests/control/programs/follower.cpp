// follower follow|open SOURCE [CURSOR]
//
// Checks every tick, faster than a test could through JSON. Now and then, and at the end, it says
// "READ LOST CURSOR". A wrong record or any damage ends it with status 1.
#include <cstdint>
#include <iostream>
#include <map>
#include <string_view>

#include <lookback/reader.hpp>

#include "e2e/programs/tick.hpp"

namespace {

class Checker {
 public:
  void take(const lookback::Record& record) {
    if (record.type->kind == lookback::Kind::lost) {
      lost_ += lookback::loss_of(record).count;
      return;
    }
    if (record.type->name != "tick") throw lookback::Error("a record is no tick");
    auto value = lookback::fields_of(record).begin();
    const std::uint64_t writer = (*value++).as_unsigned();
    const std::uint64_t n = (*value++).as_unsigned();
    if ((*value++).as_unsigned() != tick::check_of(writer, n) ||
        (*value).as_text() != tick::text_of(n)) {
      throw lookback::Error("a tick was never written");
    }
    if (n < next_[writer]) throw lookback::Error("a tick is repeated or out of order");
    next_[writer] = n + 1;
    ++read_;
  }

  void report(const lookback::Reader& reader) const {
    std::cout << read_ << ' ' << lost_ << ' ' << reader.cursor() << std::endl;
  }

 private:
  std::uint64_t read_ = 0;
  std::uint64_t lost_ = 0;
  std::map<std::uint64_t, std::uint64_t> next_;
};

}  // namespace

int main(int count, char** words) {
  try {
    lookback::Reader reader =
        std::string_view(words[1]) == "open"
            ? lookback::Reader::open(words[2])
            : lookback::Reader::follow(words[2], {}, count > 3 ? words[3] : "");
    Checker checker;
    do {
      checker.report(reader);
    } while (reader.read(50'000, [&](const lookback::Record& record) { checker.take(record); }) !=
             0);
    for (const std::string& damage : reader.damage()) throw lookback::Error(damage);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
