// One run's mean step, and how well its own steps determine it.
#pragma once

#include <cstddef>
#include <vector>

#include "analyzer/step_marks.h"

namespace stepscope {

/// Noise figures are shares of the mean.
struct RunMean {
  double step_ns = 0;
  double variance = 0;    ///< of the mean, allowing for neighbouring steps being alike
  double freedom = 0;     ///< the degrees of freedom of `variance`
  double step_noise = 0;  ///< the standard deviation of one step, net of any regular cycle
};

/// The positions of the outliers that are slower than the median step.
std::vector<std::size_t> find_stalls(const std::vector<Nanos>& steps_ns);

/// Three that are evenly spaced, or any four.
bool form_a_pattern(const std::vector<std::size_t>& stalls);

/// `mark_steps`, with at most a third marked: warm-up, then the outliers farthest from the median.
std::vector<StepMark> choose_set_aside(const std::vector<Nanos>& steps_ns, bool keep_outliers);

/// Of the steps that are marked steady. Where they repeat in a cycle, as with a stall every fifth
/// step, each place in the cycle has the same weight, and the cycle is not taken for noise.
RunMean mean_of_run(const std::vector<Nanos>& steps_ns, const std::vector<StepMark>& marks);

}  // namespace stepscope
