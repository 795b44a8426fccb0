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
  struct Loaded {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t bias;
    symbols::Module* module;
  };

  const EventType& named_type_for(const EventType& raw);
  void write_named(const Record& raw, const EventType& type);
  void read_modules(const Record& raw, ByteView list);
  [[nodiscard]] const Loaded* module_at(std::uint64_t address) const;
  [[nodiscard]] const Stack* stack_at(ByteView addresses, bool is_cut) const;
  [[nodiscard]] std::string_view caller_at(std::uint64_t address) const;
  [[nodiscard]] std::string variable_at(std::uint64_t address) const;
  void put_text(std::string_view text);

  symbols::Modules& modules_;
  std::unique_ptr<Sink> next_;
  std::vector<const EventType*> named_types_;  // by the index of the raw type
  std::vector<Loaded> loaded_;                 // those that the current record lists
  model::ByteBuffer fields_;
};

}  // namespace lookback::tracers
