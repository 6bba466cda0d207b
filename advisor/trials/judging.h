// Whether a fix's trials so far are enough to keep it or to drop it.
#pragma once

#include "advisor/trials/tuner.h"

namespace stepscope {

struct SpeedJudgement {
  std::optional<FixVerdict> verdict;  ///< empty if another pair of trials should decide
  std::string reason;
  Speedup speedup;
};

/// `without[i]` ran just before `with[i]`.
SpeedJudgement judge_speed(const std::vector<Trial>& without, const std::vector<Trial>& with,
                           const TuneOptions& options);

Speedup speedup_of(const StepChange& change);

}  // namespace stepscope
