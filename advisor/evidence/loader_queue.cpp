#include "advisor/evidence/loader_queue.h"

#include <algorithm>
#include <utility>

namespace stepscope {

Nanos simulate_queue_ns(LoaderQueue queue, std::vector<Nanos> lengths_ns, Nanos pace_ns) {
  constexpr std::size_t kBatches = 4000;
  constexpr std::int64_t kMostWorkers = 256;
  if (lengths_ns.size() < 2 || queue.workers < 1 || queue.prefetch < 1 ||
      queue.workers > kMostWorkers)
    return pace_ns;
  const auto longest = std::ranges::max_element(lengths_ns);
  *longest = 0;
  *longest = std::ranges::max(lengths_ns);
  const auto workers = static_cast<std::size_t>(queue.workers);
  const std::size_t depth = workers * static_cast<std::size_t>(queue.prefetch);
  std::vector<double> free_ns(workers);
  std::vector<double> taken_ns(kBatches + 1);
  for (std::size_t i = 1; i <= kBatches; ++i) {
    double& ready_ns = free_ns[i % workers];
    ready_ns = std::max(ready_ns, i > depth ? taken_ns[i - depth] : 0) +
               static_cast<double>(lengths_ns[i % lengths_ns.size()]);
    taken_ns[i] = std::max(ready_ns, taken_ns[i - 1] + static_cast<double>(pace_ns));
  }
  return static_cast<Nanos>((taken_ns[kBatches] - taken_ns[kBatches / 2]) * 2 / kBatches);
}

LoaderQueue choose_queue(LoaderQueue least, const std::vector<Nanos>& lengths_ns, Nanos pace_ns) {
  // A deeper queue costs only memory, so it is tried before more workers.
  std::pair best(simulate_queue_ns(least, lengths_ns, pace_ns), least);
  for (std::int64_t more = 0; more <= std::min<std::int64_t>(least.workers, 8); ++more) {
    for (const std::int64_t deeper : {1, 2, 4}) {
      if (keeps_pace(best.first, pace_ns)) return best.second;
      const LoaderQueue queue{least.workers + more, least.prefetch * deeper};
      const Nanos period_ns = simulate_queue_ns(queue, lengths_ns, pace_ns);
      if (period_ns < best.first - best.first / 50) best = {period_ns, queue};
    }
  }
  return best.second;
}

}  // namespace stepscope
