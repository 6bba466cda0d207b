// The breakdown by step and by rank, where the analysis has it only for the job's typical step.
#pragma once

#include <vector>

#include "advisor/compare/run_profile.h"
#include "analyzer/analysis.h"

namespace stepscope {

StepParts mean_over_ranks(const Analysis& analysis, const JobStep& step);

/// `Analysis::typical`, for each of `Analysis::ranks`.
std::vector<Breakdown> typical_by_rank(const Analysis& analysis);

}  // namespace stepscope
