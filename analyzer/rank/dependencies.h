// Why each piece of device work started when it did: its launch, the work before it on its stream,
// or work on another stream. What those and a few constants leave unexplained is opaque.
#pragma once

#include "analyzer/rank/rank_view.h"

namespace stepscope {

struct Dependencies {
  /// Pairs of rows: the first waits for the second, which is on another stream. In order.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> stream_waits;
  std::vector<Nanos> opaque_ns;  ///< for each row: the unexplained delay before it
  Latencies latencies;
};

Dependencies find_dependencies(const RankView& view);

/// The constant that applies between `row` and the work before it on its stream.
Nanos queued_gap_ns(const Work& work, const Latencies& latencies, std::uint32_t row);

}  // namespace stepscope
