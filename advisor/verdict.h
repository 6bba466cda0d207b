// One sentence on what limits a job.
#pragma once

#include <string>

#include "analyzer/replay/scenario.h"

namespace stepscope {

/// Causes that one remedy would shorten together: "GPU compute", "the host".
struct Limit {
  std::string_view name;
  Nanos time_ns = 0;
};

Limit largest_limit(const Breakdown& time, bool has_gpu);

/// From the breakdown of the recorded steps.
std::string describe_bottleneck(const Analysis& analysis);

/// From the critical path of a scenario.
std::string describe_limit(const Scenario& scenario);

}  // namespace stepscope
