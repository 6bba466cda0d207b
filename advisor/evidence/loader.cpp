#include "advisor/evidence/loader.h"

#include <algorithm>
#include <map>

#include "advisor/evidence/settings.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

// From bench/hand_over.py: the queue, the descriptor and the mapping cost a fixed time, and
// touching and releasing the shared pages a time per byte.
constexpr Nanos kHandOver = 1000 * kMicrosecond;
constexpr double kHandOverNsPerByte = 0.1;
/// The pinning thread does all of that, and leaves a queue between threads.
constexpr Nanos kPinnedHandOver = 150 * kMicrosecond;

bool has_workers(const RankAnalysis& rank, const Episode& wait) {
  const ObjectSettings* settings =
      wait.object == 0 ? nullptr : find_settings(rank, "dataloader", wait.object);
  if (settings != nullptr) return settings->get<std::int64_t>("num_workers").value_or(0) > 0;
  return rank.loader_workers > 0 || wait.name.find("MultiProcessing") != std::string::npos;
}

LoaderUse measure_waits_of(const RankAnalysis& rank) {
  std::map<std::uint64_t, Nanos> wait_by_loader;
  LoaderUse use{.rank = &rank};
  const Episode* example = nullptr;
  std::int64_t batches = 0;
  for (std::size_t e = 0; e < rank.episodes.size(); ++e) {
    const Episode& wait = rank.episodes[e];
    if (wait.activity != Activity::LoaderWait || !rank.is_counted(wait.step)) continue;
    ++batches;
    if (follows_worker_start(rank, e)) continue;
    use.wait_per_step_ns += wait.time.length_ns();
    if (wait.time.length_ns() > use.longest_wait.length_ns()) use.longest_wait = wait.time;
    const Nanos total_ns = wait_by_loader[wait.object] += wait.time.length_ns();
    if (example == nullptr || total_ns > wait_by_loader[example->object]) example = &wait;
  }
  if (example == nullptr) return use;
  use.wait_per_step_ns /= rank.counted_steps;
  use.batches_per_step = share(batches, rank.counted_steps);
  use.object = example->object;
  use.settings = use.object == 0 ? nullptr : find_settings(rank, "dataloader", use.object);
  if (use.settings != nullptr) use.workers = use.settings->get<std::int64_t>("num_workers");
  if (!use.workers &&
      (rank.loader_workers > 0 || example->name.find("SingleProcess") != std::string::npos)) {
    use.workers = rank.loader_workers;
  }
  return use;
}

void measure_batches(LoaderUse& use) {
  const RankAnalysis& rank = *use.rank;
  std::vector<Nanos> lengths_ns;
  std::vector<Nanos> cpu_ns;
  for (const Episode& fetch : rank.fetches) {
    if (fetch.object != use.object && fetch.object != 0) continue;
    lengths_ns.push_back(fetch.time.length_ns());
    if (fetch.cpu_ns) cpu_ns.push_back(*fetch.cpu_ns);
  }
  if (!lengths_ns.empty()) {
    use.preparation_ns = mean(lengths_ns);
  } else if (use.workers == 0) {
    use.preparation_ns =
        static_cast<Nanos>(static_cast<double>(use.wait_per_step_ns) / use.batches_per_step);
  }
  if (!cpu_ns.empty()) use.preparation_cpu_ns = mean(cpu_ns);

  std::int64_t pinned_bytes = 0;
  std::int64_t bytes = 0;
  for (const CopyGroup& copies : rank.copies) {
    pinned_bytes += copies.kind == CopyKind::PinnedToDevice ? copies.bytes : 0;
    bytes += is_upload(copies.kind) ? copies.bytes : 0;
  }
  use.batch_bytes =
      static_cast<std::int64_t>(share(bytes, rank.counted_steps) / use.batches_per_step);
  use.pinned = pinned_bytes * 2 > bytes;
}

}  // namespace

std::optional<LoaderUse> find_loader_use(const Analysis& analysis) {
  std::vector<LoaderUse> uses;
  uses.reserve(analysis.ranks.size());
  for (const RankAnalysis& rank : analysis.ranks) uses.push_back(measure_waits_of(rank));
  if (uses.empty()) return std::nullopt;
  LoaderUse worst = std::ranges::max(uses, {}, &LoaderUse::wait_per_step_ns);
  if (worst.wait_per_step_ns == 0) return std::nullopt;
  measure_batches(worst);
  for (const LoaderUse& use : uses) {
    if (use.wait_per_step_ns * 2 >= worst.wait_per_step_ns)
      worst.ranks.push_back(use.rank->info.rank);
  }
  return worst;
}

bool follows_worker_start(const RankAnalysis& rank, std::size_t episode) {
  const Episode& wait = rank.episodes[episode];
  for (std::size_t e = episode; e-- > 0;) {
    const Episode& earlier = rank.episodes[e];
    if (earlier.object != wait.object) continue;
    if (earlier.activity == Activity::LoaderWait) return false;
    if (earlier.activity == Activity::LoaderStart) return has_workers(rank, wait);
  }
  return false;
}

Nanos hand_over_ns(const LoaderUse& use) {
  if (use.pinned) return kPinnedHandOver;
  return kHandOver + static_cast<Nanos>(kHandOverNsPerByte * static_cast<double>(use.batch_bytes));
}

void cap_loader_waits(Scenario& scenario, Nanos wait_ns) {
  scenario.edit(NodeKind::Host, [=](const RankAnalysis& rank, const Node& node, NodeState& state) {
    if (node.activity != Activity::LoaderWait || follows_worker_start(rank, node.subject)) return;
    // Launches and collections cut one wait into several nodes.
    const double part = share(node.duration_ns, rank.episodes[node.subject].time.length_ns());
    state.duration_ns =
        std::min<Nanos>(state.duration_ns, static_cast<Nanos>(part * static_cast<double>(wait_ns)));
  });
}

}  // namespace stepscope
