#pragma once

#include "analyzer/rank/dependencies.h"
#include "analyzer/rank/graph_draft.h"
#include "analyzer/rank/host_line.h"

namespace stepscope {

/// Sets `latencies`, and the nodes of the steps and collectives as the draft numbers them. `groups`
/// gives each device row's index into `kernels` or `copies`. Of the host events it reads only
/// their threads.
GraphDraft draft_graph(const RankView& view, const HostLine& line,
                       const CollectiveRows& collective_rows,
                       const std::vector<std::uint32_t>& groups, const Dependencies& dependencies,
                       RankAnalysis& rank);

/// Sets `graph`, and renumbers those nodes.
void adopt_graph(GraphDraft draft, RankAnalysis& rank);

}  // namespace stepscope
