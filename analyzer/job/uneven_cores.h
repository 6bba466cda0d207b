#pragma once

#include "analyzer/analysis.h"

namespace stepscope {

/// Whether a rank that computes on a CPU is late only because it had the slower or busier core.
/// On a shared host, cores differ by up to a third for seconds at a time, and then swap places.
/// So this holds where a short window shows the rank awake for that much longer than a peer on its
/// host, over the same samples, and in no phase in particular.
bool is_on_slower_core(const Analysis& analysis, const Straggler& straggler,
                       const std::vector<std::uint32_t>& peers);

}  // namespace stepscope
