#include "advisor/trials/judging.h"

#include <fmt/core.h>

#include "advisor/format.h"

namespace stepscope {
namespace {

/// Trials whose interval reaches this far beyond the threshold have not shown that nothing is
/// gained.
constexpr double kWidestDoubt = 0.1;

/// Looking at the interval after each pair gives chance several tries. This takes that back.
bool won_every_pair(const std::vector<Trial>& without, const std::vector<Trial>& with) {
  for (std::size_t i = 0; i < with.size(); ++i) {
    if (compare_trials({without[i]}, {with[i]}, 0).change >= 0) return false;
  }
  return true;
}

}  // namespace

Speedup speedup_of(const StepChange& change) {
  return {1 / (1 + change.change), 1 / (1 + change.high), 1 / (1 + change.low)};
}

SpeedJudgement judge_speed(const std::vector<Trial>& without, const std::vector<Trial>& with,
                           const TuneOptions& options) {
  const StepChange change = compare_trials(without, with, options.threshold);
  const Speedup speedup = speedup_of(change);
  if (change.verdict == Verdict::Regression) {
    return {FixVerdict::Slower, "The job ran more slowly with it.", speedup};
  }
  const bool promising = change.change < -options.threshold;
  if (!promising && change.low > -options.threshold - kWidestDoubt) {
    return {FixVerdict::NoGain,
            fmt::format("It saved less than {} of the time.", format_percent(options.threshold)),
            speedup};
  }
  const bool always_won = won_every_pair(without, with);
  if (with.size() > 1 && always_won && change.verdict == Verdict::Improvement) {
    return {FixVerdict::Kept, "", speedup};
  }
  if (!promising || !always_won || std::ssize(with) >= options.repeats) {
    return {FixVerdict::WithinNoise,
            "Any gain is lost in the noise between trials. More --steps or a quieter machine "
            "may show one.",
            speedup};
  }
  return {.speedup = speedup};
}

}  // namespace stepscope
