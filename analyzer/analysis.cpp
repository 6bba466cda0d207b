#include "analyzer/analysis.h"

#include <algorithm>

namespace stepscope {

Nanos Analysis::typical_of(const std::vector<Nanos>& durations_ns) const {
  std::vector<StepMark> marks;
  marks.reserve(steps.size());
  for (const JobStep& step : steps) marks.push_back(step.mark);
  return typical_step_ns(durations_ns, marks, basis);
}

bool Analysis::has_gpu() const {
  return std::ranges::any_of(ranks, [](const RankAnalysis& rank) { return !rank.devices.empty(); });
}

}  // namespace stepscope
