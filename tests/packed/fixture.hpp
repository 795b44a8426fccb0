#pragma once

#include <fcntl.h>

#include "ctf/fixture.hpp"
#include "packed/reader.hpp"
#include "packed/writer.hpp"

namespace lookback::samples {

class Packed : public Trace {
 protected:
  [[nodiscard]] fs::path path() const { return scratch_ / "packed"; }

  void pack(const Samples& samples, std::size_t block_records, std::size_t flush_every = 0) const {
    packed::Writer writer(path(), {.force = true, .block_records = block_records});
    write_to(writer, samples, flush_every);
    writer.finish();
  }

  [[nodiscard]] std::shared_ptr<packed::File> file() const {
    return std::make_shared<packed::File>(
        base::Descriptor(::open(path().c_str(), O_RDONLY | O_CLOEXEC)), "packed");
  }
  [[nodiscard]] std::unique_ptr<stream::BatchSource> records() {
    return packed::read_files({file()}, &stacks_);
  }

  // Expects no damage.
  Samples unpack() {
    const auto source = records();
    Samples all = read_all(*source);
    EXPECT_THAT(source->damage(), testing::IsEmpty());
    return all;
  }

  // In place of its last byte.
  void spoil_block(std::size_t place) const {
    std::string bytes = contents_of(path());
    bytes.at(file()->directory.blocks().at(place + 1).offset - 1) ^= 1;
    put_contents(path(), bytes);
  }

  model::StackPool stacks_;
};

}  // namespace lookback::samples
