// The second stage's result: the ranks joined through their collectives.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/rank_analysis.h"

namespace stepscope {

/// `rank` indexes `Analysis::ranks`, and `item` one of that rank's tables.
struct RankItem {
  std::uint32_t rank = 0;
  std::uint32_t item = 0;
};

/// One step across the ranks. It lasts as long as the slowest rank's.
struct JobStep {
  std::int64_t number = 0;
  Nanos duration_ns = 0;
  StepMark mark = StepMark::Steady;
  std::vector<RankItem> members;  ///< into `steps`
  RankItem slowest;
  /// For a marked step that is slow: where it lost the most against a typical one.
  struct Excess {
    std::uint32_t rank = 0;
    Cause cause = Cause::Compute;
    std::string range;
    Nanos excess_ns = 0;
  };
  std::optional<Excess> excess;
};

/// One collective on two or more ranks.
struct Match {
  std::vector<RankItem> members;  ///< into `collectives`
  RankItem last_to_arrive;
};

/// The counted collectives of one operation, size and group size, on all ranks.
struct CollectiveGroup {
  CollectiveOp op = CollectiveOp::Unknown;
  bool on_host = false;
  std::optional<std::int64_t> bytes;
  std::string dtype;
  int group_size = 0;
  double per_step = 0;  ///< calls, on each rank that takes part
  Nanos mean_ns = 0;
  Nanos mean_exposed_ns = 0;
  std::optional<Nanos> mean_wait_ns;  ///< empty where no peer was recorded
  /// From the median transfer. It still holds waiting for ranks that were not recorded, unless
  /// `net_of_waiting` is set.
  std::optional<double> algorithm_bytes_per_s;
  std::optional<double> bus_bytes_per_s;
  bool net_of_waiting = false;
};

struct Straggler {
  std::uint32_t rank = 0;        ///< indexes `Analysis::ranks`
  double share = 0;              ///< of all waiting in collectives
  Nanos peer_wait_ns = 0;        ///< that it costs each peer, per step
  Cause cause = Cause::Compute;  ///< in which it exceeds its peers the most
  Nanos cause_excess_ns = 0;     ///< per step
  std::string range;             ///< the host range behind that cause; may be empty
  Phase phase = Phase::Other;
  Nanos phase_excess_ns = 0;
  Interval worst;  ///< the longest wait for it, on its own clock
};

struct Analysis {
  std::string name;
  int world_size = 0;
  std::vector<RankAnalysis> ranks;  ///< by rank; empty where there are only NCCL logs
  /// For each of `ranks`: add it to that rank's times to get those of the first rank's clock.
  std::vector<Nanos> clock_offsets_ns;

  bool has_steps = false;  ///< if not, each window of the trace stands in for one
  std::vector<JobStep> steps;
  /// How many of the first steps are from windows before the job changed pace. They do not count.
  std::int64_t outdated_steps = 0;
  Nanos step_median_ns = 0;
  Basis basis = Basis::Median;
  Nanos step_ns = 0;  ///< the typical step by `basis`, from which every prediction starts
  Breakdown typical;  ///< the mean over ranks, in the steps that `step_ns` stands for
  std::optional<double> samples_per_step;  ///< of the whole job

  std::vector<Match> matches;
  std::vector<CollectiveGroup> collective_groups;  ///< by time taken
  std::vector<Straggler> stragglers;

  Nanos replayed_step_ns = 0;  ///< the unedited replay's counterpart of `step_ns`
  double replay_error = 0;     ///< signed, as a share of the steps' total
  double unknown_share = 0;    ///< of the steps' total

  /// The whole-run log shows the job losing much time that the recorded steps do not.
  bool is_slower_outside_window = false;

  std::optional<NcclTransport> nccl;  ///< from logs, or else from the recording
  std::vector<std::string> warnings;

  /// `typical_step_ns` for other durations of these same steps.
  [[nodiscard]] Nanos typical_of(const std::vector<Nanos>& durations_ns) const;
  [[nodiscard]] bool has_gpu() const;
  /// Whether it is among the steps that `typical` averages.
  [[nodiscard]] bool stands_for_typical(const JobStep& step) const {
    return step.mark == StepMark::Steady ||
           (basis == Basis::Mean && step.mark == StepMark::Outlier);
  }
};

}  // namespace stepscope
