#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "model/bytes.hpp"
#include "symbols/module.hpp"

namespace lookback::tracers {

// Passes records on. In those of the preloaded add-ons, addresses become stacks and names.
class AddonRecords final : public Sink {
 public:
  AddonRecords(symbols::Modules& modules, std::unique_ptr<Sink> next, std::function<Time()> now)
      : modules_(modules), next_(std::move(next)), now_(std::move(now)) {}

  void write(const Record& record) override;
  void flush() override { next_->flush(); }
  void finish() override;

 private:
  struct Waiting {
    std::string process;
    std::set<std::uint32_t> tids;
  };

  const EventType& named_type_for(const EventType& raw);
  void write_named(const Record& raw, const EventType& type);
  void put_text(std::string_view text);
  void follow_waits(const Record& record);

  symbols::Modules& modules_;
  std::unique_ptr<Sink> next_;
  std::vector<const EventType*> named_types_;  // by the index of the raw type
  model::ByteBuffer fields_;
  std::map<std::uint32_t, Waiting> waiting_;  // by pid
  std::function<Time()> now_;
};

}  // namespace lookback::tracers
