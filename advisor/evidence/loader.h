// What the loader rules share: how the loader that costs most is used, and what workers cost.
#pragma once

#include "analyzer/replay/scenario.h"

namespace stepscope {

/// Means over the counted steps of the rank that waits longest.
struct LoaderUse {
  const RankAnalysis* rank = nullptr;
  std::uint64_t object = 0;
  const ObjectSettings* settings = nullptr;  ///< null if they were not recorded
  std::optional<std::int64_t> workers;       ///< empty if there are some, but the count is unknown
  double batches_per_step = 0;
  Nanos wait_per_step_ns = 0;
  Interval longest_wait;
  std::optional<Nanos> preparation_ns;  ///< of one batch
  std::optional<Nanos> preparation_cpu_ns;
  std::int64_t batch_bytes = 0;  ///< from the uploads; 0 if unknown
  bool pinned = false;
  std::vector<int> ranks;  ///< those that wait at least half as long
};

/// Empty if no counted step waits for a loader.
std::optional<LoaderUse> find_loader_use(const Analysis& analysis);

/// Whether the wait at `episode` is for the first batch of workers that have just been started.
bool follows_worker_start(const RankAnalysis& rank, std::size_t episode);

/// What it costs the training thread to take over a batch that a worker has ready.
Nanos hand_over_ns(const LoaderUse& use);

/// Cuts each wait for that loader to `wait_ns` at the most, except those for starting workers.
void cap_loader_waits(Scenario& scenario, Nanos wait_ns);

}  // namespace stepscope
