#pragma once

#include "analyzer/analysis.h"

namespace stepscope {

/// For each rank and step, a number that the same step has on every rank.
///
/// Marked steps go by their numbers, and others by time or else by order. Where ranks count from
/// different starts, their collectives show it, since those end together only in the same step.
std::vector<std::vector<std::int64_t>> key_steps(const Analysis& analysis);

}  // namespace stepscope
