#include "analyzer/rank_analysis.h"

#include <algorithm>

namespace stepscope {

std::string_view to_string(StepSource source) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"none", "marks", "optimizer", "loader", "named_range"});
  return kNames.at(static_cast<std::size_t>(source));
}

std::string_view to_string(SyncKind kind) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"read", "upload", "explicit", "free"});
  return kNames.at(static_cast<std::size_t>(kind));
}

PhaseTimes RankAnalysis::own_work_per_step(bool on_device) const {
  PhaseTimes work;
  for (const Node& node : graph.nodes) {
    const bool wanted = on_device ? node.kind == NodeKind::Kernel || node.kind == NodeKind::Copy
                                  : node.kind == NodeKind::Host;
    if (wanted && is_counted(node.step)) work[node.phase] += node.duration_ns;
  }
  return work /= std::max<std::int64_t>(1, counted_steps);
}

}  // namespace stepscope
