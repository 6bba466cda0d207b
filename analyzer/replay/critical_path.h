#pragma once

#include <string_view>
#include <vector>

#include "analyzer/replay/simulate.h"

namespace stepscope {

/// The chain of nodes, across ranks, that decides when the last step ends.
struct CriticalPath {
  std::vector<RankItem> nodes;  ///< in order of time; `item` indexes the rank's graph
  /// The path's time within the counted steps, by what it consists of. Host time counts as launch
  /// unless the host was loading data or pausing, or no GPU was in use.
  Breakdown time;
  std::vector<Nanos> time_on_rank_ns;
};

CriticalPath find_critical_path(const Scenario& scenario);

}  // namespace stepscope
