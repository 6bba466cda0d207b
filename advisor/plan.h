// Turns the rules' proposals into a plan: it takes the fix that gains most, replays it, and chooses
// the next on top of it. So the gains add up, and one stall is never sold twice.
#pragma once

#include <string>
#include <vector>

#include "advisor/rule.h"

namespace stepscope {

struct AdviceOptions {
  std::vector<std::string> ignored_rules;
};

Advice advise(const Analysis& analysis, const AdviceOptions& options = {});

Advice advise_with(const Analysis& analysis, const std::vector<const Rule*>& rules);

}  // namespace stepscope
