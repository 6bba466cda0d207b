#include "advisor/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "advisor/format.h"
#include "analyzer/replay/critical_path.h"
#include "analyzer/statistics.h"

namespace stepscope {

Limit largest_limit(const Breakdown& time, bool has_gpu) {
  const Nanos host_ns = time[Cause::Launch] + time[Cause::OtherHost] + time[Cause::Sync];
  const std::array limits{
      Limit{has_gpu ? "GPU compute" : "compute on the CPU", time[Cause::Compute]},
      Limit{"communication", time[Cause::Communication] + time[Cause::PeerWait]},
      Limit{"memory copies", time[Cause::MemoryCopy]},
      Limit{"data loading", time[Cause::DataLoading]},
      Limit{has_gpu ? "the host" : "host work outside the model", host_ns},
      Limit{"work that the trace does not show", time[Cause::Unknown]}};
  return *std::ranges::max_element(limits, {}, &Limit::time_ns);
}

std::string describe_bottleneck(const Analysis& analysis) {
  if (analysis.typical.total_ns() == 0) return "";
  const Limit limit = largest_limit(analysis.typical, analysis.has_gpu());
  return fmt::format("The largest share of the {} goes to {}: {}.",
                     analysis.has_steps ? "step" : "trace", limit.name,
                     format_percent(share(limit.time_ns, analysis.typical.total_ns())));
}

std::string_view name_limit(const Scenario& scenario) {
  const Analysis& analysis = scenario.analysis();
  const bool floored =
      scenario.step_floor_ns > 0 &&
      analysis.typical_of(simulate(scenario).step_durations_ns) <= scenario.step_floor_ns;
  return floored ? "data loading"
                 : largest_limit(find_critical_path(scenario).time, analysis.has_gpu()).name;
}

}  // namespace stepscope
