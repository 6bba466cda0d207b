// Whether a trial trained as the job should. Each check is empty if it finds nothing wrong.
#pragma once

#include "advisor/trials/overrides.h"
#include "advisor/trials/trial.h"

namespace stepscope {

/// By what the collector read from the job's own objects, not by what was put into them.
std::optional<Rejection> check_effect(const Overrides& overrides, const Trial& trial);

/// A dataset may hold equal samples, so only repeats beyond the baseline's count.
std::optional<Rejection> check_samples(const Trial& baseline, const Trial& trial);

std::optional<Rejection> check_loss_is_finite(const Trial& trial);

/// Compares the mean loss over the later half of the steps. With `may_fall` a lower one passes,
/// as it should for a larger batch.
std::optional<Rejection> check_loss_follows(const std::vector<Trial>& baselines, const Trial& trial,
                                            bool may_fall);

}  // namespace stepscope
