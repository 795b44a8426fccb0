#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <lookback/record.hpp>

#include "model/bytes.hpp"
#include "symbols/module.hpp"

namespace lookback::tracers {

// Passes records on. In those of the preloaded add-ons, addresses become stacks and names.
class AddonRecords final : public Sink {
 public:
  AddonRecords(symbols::Modules& modules, std::unique_ptr<Sink> next)
      : modules_(modules), next_(std::move(next)) {}

  void write(const Record& record) override;
  void flush() override { next_->flush(); }
  void finish() override { next_->finish(); }

 private:
  const EventType& named_type_for(const EventType& raw);
  void write_named(const Record& raw, const EventType& type);
  void put_text(std::string_view text);

  symbols::Modules& modules_;
  std::unique_ptr<Sink> next_;
  std::vector<const EventType*> named_types_;  // by the index of the raw type
  model::ByteBuffer fields_;
};

}  // namespace lookback::tracers
