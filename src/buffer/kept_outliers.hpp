// A private copy of a buffer's outlier cells: see ring/outliers.hpp.
#pragma once

#include <functional>
#include <vector>

#include "buffer/lane_decoder.hpp"
#include "buffer/lane_feed.hpp"
#include "stream/fate.hpp"

namespace lookback::buffer {

class KeptOutliers {
 public:
  // `fate` has the names of the threads.
  KeptOutliers(Buffer& buffer, const stream::Fate& fate);

  // Their records, for the feed to put back where the ring has overwritten them.
  [[nodiscard]] std::vector<RescuedParcel> take_parcels() { return std::move(parcels_); }

  // Gives a lookback.outlier for each whose begin the ring no longer has.
  void visit(Provenance& provenance, const std::function<void(const Record&)>& take) const;

 private:
  struct Kept {
    ring::Outlier outlier;
    std::vector<ring::Fragment> fragments;  // with the program's own records
  };

  bool add_fragments(ring::Untrusted bytes, Kept& kept, const stream::Fate& fate);

  Buffer* buffer_;
  std::vector<Kept> kept_;
  std::vector<RescuedParcel> parcels_;
};

}  // namespace lookback::buffer
