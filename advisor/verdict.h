// One sentence on what limits a job.
#pragma once

#include <string>

#include "analyzer/replay/scenario.h"

namespace stepscope {

/// From the breakdown of the recorded steps.
std::string describe_bottleneck(const Analysis& analysis);

/// From the critical path of a scenario.
std::string describe_limit(const Scenario& scenario);

}  // namespace stepscope
