#pragma once

#include "analyzer/rank/host_line.h"

namespace stepscope {

/// Sets `graph` and `latencies`, and the nodes of the steps and collectives. `groups` gives each
/// device row's index into `kernels` or `copies`.
void build_graph(const RankView& view, const HostLine& line, const CollectiveRows& collective_rows,
                 const std::vector<std::uint32_t>& groups, RankAnalysis& rank);

}  // namespace stepscope
