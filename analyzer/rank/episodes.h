#pragma once

#include "analyzer/rank/rank_view.h"

namespace stepscope {

/// Sets `episodes`, `fetches`, `loader_workers`, `data_wait_ns`, and each step's batches and
/// samples.
void find_episodes(const RankView& view, RankAnalysis& rank);

}  // namespace stepscope
