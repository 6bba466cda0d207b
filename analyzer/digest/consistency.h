#pragma once

#include "analyzer/rank_analysis.h"

namespace stepscope {

/// Whether every index in a rank from outside is one that the later stages may follow.
bool is_consistent(const RankAnalysis& rank);

}  // namespace stepscope
