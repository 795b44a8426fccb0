// Holds back the records whose stacks have generated code without a name yet.
//
// A JIT compiler may write its map file long after the code ran: the JVM does so at its exit. A
// trace stores names, not addresses, so such a record waits until its process or the recording
// ends. A trace takes records in any order, and so no other record waits for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include <lookback/record.hpp>

#include "model/stacks.hpp"
#include "symbols/jit_map.hpp"
#include "symbols/notes.hpp"

namespace lookback::symbols {

class LateNames {
 public:
  // Beyond `most_bytes`, the oldest records are written as they are.
  explicit LateNames(Notes& notes, std::size_t most_bytes = std::size_t{64} << 20)
      : notes_(notes), most_bytes_(most_bytes) {}

  // Writes the record now or later. It has a stack and no context, and `names` are its process's.
  void write(const Record& record, const std::shared_ptr<JitMap>& names, Sink& sink);
  // Writes the held records of a process whose program has ended.
  void release(std::uint32_t pid, Sink& sink);
  void release_all(Sink& sink);

 private:
  struct Held {
    [[nodiscard]] std::size_t size() const {
      return sizeof *this + fields.size() + frames.size() * sizeof(void*);
    }

    Record record;
    Origin origin;
    std::vector<std::byte> fields;
    std::vector<const Frame*> frames;
    bool is_truncated;
    std::shared_ptr<JitMap> names;
  };

  // Writes the record, and returns false if some of its code still has no name.
  bool settle(Held& held, Sink& sink);

  Notes& notes_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::map<std::uint32_t, std::deque<Held>> held_;  // by pid, oldest first
  model::PassingStack stack_;
};

}  // namespace lookback::symbols
