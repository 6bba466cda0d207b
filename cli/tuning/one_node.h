// Trials must start and end together with the same settings, which one `tune` can see to only on
// its own node. Both functions throw `UserError`.
#pragma once

#include <string>
#include <vector>

namespace stepscope {
struct Analysis;
}

namespace stepscope::cli {

/// By the launchers' flags and variables, before anything runs.
void refuse_several_nodes(const std::vector<std::string>& command);

/// By what a trial recorded.
void refuse_several_nodes(const Analysis& analysis);

}  // namespace stepscope::cli
