#include <algorithm>
#include <map>

#include "analyzer/job/stages.h"
#include "analyzer/job/step_keys.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// One stall in the window is no pattern, unless the whole-run log shows that it recurs.
bool log_shows_recurring_stalls(const RunLog& log) {
  std::vector<Nanos> durations_ns;
  durations_ns.reserve(log.steps.size());
  for (const RunLog::Step& step : log.steps) durations_ns.push_back(step.time.length_ns());
  return choose_basis(durations_ns, mark_steps(durations_ns)) == Basis::Mean;
}

/// Where the ranks take turns at stalling, the slowest rank's step overstates the pace of them all.
bool ranks_stall_in_turn(const Analysis& analysis) {
  const std::vector<Nanos> means_ns = recorded_steps_ns(analysis, Basis::Mean);
  std::vector<double> ratios;
  for (std::size_t s = 0; s < analysis.steps.size(); ++s) {
    ratios.push_back(share(analysis.steps[s].duration_ns, means_ns[s]));
  }
  return ratios.size() >= 4 && median(ratios) > 1.1;
}

/// Where a step is a micro-batch, the median one is without the update and its all-reduce.
bool steps_are_micro_batches(const RankAnalysis& rank) {
  const auto updates = std::ranges::count_if(
      rank.steps, [](const Step& step) { return step.host_phases[Phase::Optimizer] > 0; });
  return updates >= 2 && 2 * updates <= std::ssize(rank.steps) + 1 && rank.steps.size() >= 4;
}

/// The longest stall with that cause within `time`.
std::string range_behind(const RankAnalysis& rank, Interval time, Cause cause) {
  const auto start_of = [](const Segment& segment) { return segment.time.start_ns; };
  const Segment* longest = nullptr;
  for (auto segment = std::ranges::lower_bound(rank.segments, time.start_ns, {}, start_of);
       segment != rank.segments.end() && segment->time.start_ns < time.end_ns; ++segment) {
    if (segment->cause != cause || segment->stall == kNoIndex) continue;
    if (longest == nullptr || segment->time.length_ns() > longest->time.length_ns())
      longest = &*segment;
  }
  return longest == nullptr ? "" : rank.stalls[longest->stall].range;
}

/// Waiting for peers is never the cause: the rank that was waited for has the real one.
std::optional<JobStep::Excess> explain_slow_step(const Analysis& analysis, const JobStep& job_step,
                                                 const std::vector<Breakdown>& steady) {
  std::optional<JobStep::Excess> worst;
  Interval time;
  for (const RankItem member : job_step.members) {
    const Step& step = analysis.ranks[member.rank].steps[member.item];
    for (const Cause cause : kCauses) {
      const Nanos excess_ns = step.breakdown[cause] - steady[member.rank][cause];
      if (cause == Cause::PeerWait || excess_ns <= (worst ? worst->excess_ns : 0)) continue;
      worst = {.rank = member.rank, .cause = cause, .excess_ns = excess_ns};
      time = step.time;
    }
  }
  if (worst) worst->range = range_behind(analysis.ranks[worst->rank], time, worst->cause);
  return worst;
}

/// The mean over the recorded ranks, times the world size.
std::optional<double> job_samples_per_step(const Analysis& analysis) {
  std::vector<double> samples;
  for (const RankAnalysis& rank : analysis.ranks) {
    for (const Step& step : rank.steps) {
      if (step.samples && step.mark != StepMark::WarmUp) {
        samples.push_back(static_cast<double>(*step.samples));
      }
    }
  }
  if (samples.empty() || !analysis.has_steps) return std::nullopt;
  return mean(samples) * analysis.world_size;
}

}  // namespace

void join_steps(Analysis& analysis) {
  analysis.has_steps = std::ranges::any_of(analysis.ranks, [](const RankAnalysis& rank) {
    return rank.step_source != StepSource::None;
  });
  const std::vector<std::vector<std::int64_t>> keys = key_steps(analysis);
  std::map<std::int64_t, JobStep> steps;
  for (std::uint32_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankAnalysis& rank = analysis.ranks[r];
    if (analysis.has_steps && rank.step_source == StepSource::None) continue;
    for (std::uint32_t s = 0; s < rank.steps.size(); ++s) {
      const Step& own = rank.steps[s];
      JobStep& step = steps[keys[r][s]];
      if (step.members.empty()) step.number = own.number;
      if (step.members.empty() || own.time.length_ns() > step.duration_ns) {
        step.duration_ns = own.time.length_ns();
        step.slowest = {r, s};
      }
      step.members.push_back({r, s});
    }
  }
  std::vector<Nanos> durations_ns;
  for (auto& entry : steps) {
    durations_ns.push_back(entry.second.duration_ns);
    analysis.steps.push_back(std::move(entry.second));
  }
  const auto earlier = std::ranges::count_if(analysis.steps, [&](const JobStep& step) {
    const RankAnalysis& rank = analysis.ranks[step.slowest.rank];
    return rank.is_in_earlier_window(rank.steps[step.slowest.item]);
  });
  analysis.outdated_steps = has_changed_pace(durations_ns, earlier) ? earlier : 0;
  std::vector<StepMark> marks = mark_steps(durations_ns, earlier);
  if (!marks.empty()) {
    // A last step that its rank does not count is no training step.
    const RankItem last = analysis.steps.back().slowest;
    if (!analysis.ranks[last.rank].is_counted(last.item)) marks.back() = StepMark::WarmUp;
  }
  bool has_stall = false;
  analysis.step_median_ns = median(durations_ns);
  for (std::size_t i = 0; i < marks.size(); ++i) {
    analysis.steps[i].mark = marks[i];
    has_stall |= marks[i] == StepMark::Outlier && durations_ns[i] > analysis.step_median_ns;
  }
  const bool stalls_recur =
      ranks_stall_in_turn(analysis) || steps_are_micro_batches(analysis.ranks.front()) ||
      (has_stall && log_shows_recurring_stalls(analysis.ranks.front().info.log));
  // The median is of all steps, and the mean of those that count.
  analysis.basis =
      stalls_recur || analysis.outdated_steps > 0 ? Basis::Mean : choose_basis(durations_ns, marks);
  analysis.step_ns = analysis.typical_of(recorded_steps_ns(analysis, analysis.basis));
}

Nanos step_across_ranks_ns(const std::vector<Nanos>& lengths_ns, Basis basis) {
  return basis == Basis::Mean ? mean(lengths_ns) : std::ranges::max(lengths_ns);
}

std::vector<Nanos> recorded_steps_ns(const Analysis& analysis, Basis basis) {
  std::vector<Nanos> steps_ns;
  for (const JobStep& step : analysis.steps) {
    std::vector<Nanos> lengths_ns;
    lengths_ns.reserve(step.members.size());
    for (const RankItem member : step.members) {
      lengths_ns.push_back(analysis.ranks[member.rank].steps[member.item].time.length_ns());
    }
    steps_ns.push_back(step_across_ranks_ns(lengths_ns, basis));
  }
  return steps_ns;
}

void summarise_steps(Analysis& analysis) {
  std::vector<Breakdown> steady(analysis.ranks.size());
  std::vector<std::int64_t> steady_count(analysis.ranks.size());
  std::int64_t typical_count = 0;
  Breakdown counted;
  for (const JobStep& step : analysis.steps) {
    for (const RankItem member : step.members) {
      const Breakdown& breakdown = analysis.ranks[member.rank].steps[member.item].breakdown;
      if (step.mark != StepMark::WarmUp) counted += breakdown;
      if (step.mark == StepMark::Steady) {
        steady[member.rank] += breakdown;
        ++steady_count[member.rank];
      }
      if (!analysis.stands_for_typical(step)) continue;
      analysis.typical += breakdown;
      ++typical_count;
    }
  }
  analysis.typical /= std::max<std::int64_t>(1, typical_count);
  analysis.unknown_share = share(counted[Cause::Unknown], counted.total_ns());
  analysis.samples_per_step = job_samples_per_step(analysis);
  for (std::size_t r = 0; r < steady.size(); ++r)
    steady[r] /= std::max<std::int64_t>(1, steady_count[r]);
  for (JobStep& step : analysis.steps) {
    if (step.mark != StepMark::Steady && step.duration_ns > analysis.step_median_ns) {
      step.excess = explain_slow_step(analysis, step, steady);
    }
  }
}

}  // namespace stepscope
