// The parts of the job-wide stage, in the order in which they run.
#pragma once

#include "analyzer/analysis.h"

namespace stepscope {

/// Sets `steps`, their marks, `basis` and the typical step.
void join_steps(Analysis& analysis);

/// Sets `matches`: by communicator and sequence where the trace has them, else by step and order.
void match_collectives(Analysis& analysis);

/// Sets `clock_offsets_ns` from the collectives, which end at nearly the same time on all members,
/// and drops the matches that contradict those.
void align_clocks(Analysis& analysis);

/// Sets each collective's wait, tells waiting from transfer in the segments, and totals those into
/// each step's breakdown.
void split_waiting(Analysis& analysis);

/// Sets `typical`, `unknown_share`, `samples_per_step` and the causes of slow steps.
void summarise_steps(Analysis& analysis);

void group_collectives(Analysis& analysis);

void find_stragglers(Analysis& analysis);

/// Warns of what the whole-run log shows and the recorded steps do not, and sets
/// `is_slower_outside_window`.
void hold_window_against_log(Analysis& analysis);

/// One step's time, from each rank's. For a median it is the slowest rank's. For a mean it is the
/// ranks' mean: a stall after one rank's last collective falls in its peers' next step, and the
/// slowest ranks' times would count it twice.
Nanos step_across_ranks_ns(const std::vector<Nanos>& lengths_ns, Basis basis);

/// That, for each of the recorded steps.
std::vector<Nanos> recorded_steps_ns(const Analysis& analysis, Basis basis);

/// Whether no member can end before all have begun.
bool waits_for_all(CollectiveOp op);

/// A collective's time on the first rank's clock.
Interval aligned_time(const Analysis& analysis, RankItem collective);

}  // namespace stepscope
