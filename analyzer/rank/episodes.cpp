#include "analyzer/rank/episodes.h"

#include <algorithm>

#include "analyzer/rank/callers.h"

namespace stepscope {
namespace {

Activity activity_of(HostRole role) {
  switch (role) {
    case HostRole::ProfilerOverhead:
      return Activity::Profiler;
    case HostRole::Allocate:
    case HostRole::Free:
      return Activity::Allocator;
    case HostRole::EmptyCache:
      return Activity::EmptyCache;
    case HostRole::LoaderWait:
      return Activity::LoaderWait;
    case HostRole::LoaderStart:
      return Activity::LoaderStart;
    case HostRole::GarbageCollection:
      return Activity::GarbageCollection;
    case HostRole::Checkpoint:
      return Activity::Checkpoint;
    case HostRole::Compilation:
      return Activity::Compilation;
    case HostRole::Validation:
      return Activity::Validation;
    default:
      return Activity::Running;
  }
}

Episode make_episode(const Trace& trace, const RankAnalysis& rank, std::uint32_t row) {
  Episode episode{.activity = activity_of(trace.host.role[row]),
                  .time = trace.host.interval(row),
                  .step = step_at(rank.steps, trace.host.start_ns[row]),
                  .name = std::string(name_of(trace, row)),
                  .site = site_of(trace, row)};
  if (const HostDetail* detail = trace.detail_of(row)) {
    episode.object = detail->object;
    episode.samples = detail->samples;
    episode.cpu_ns = detail->cpu_ns;
    episode.run_queue_ns = detail->run_queue_ns;
    episode.read_bytes = detail->read_bytes;
    episode.read_calls = detail->read_calls;
  }
  return episode;
}

bool waits_for_workers(const RankAnalysis& rank, const Episode& wait) {
  const auto settings = std::ranges::find(rank.info.settings, wait.object, &ObjectSettings::id);
  if (wait.object != 0 && settings != rank.info.settings.end()) {
    return settings->get<std::int64_t>("num_workers").value_or(0) > 0;
  }
  return rank.loader_workers > 0 || wait.name.find("MultiProcessing") != std::string::npos;
}

/// The union of the loaders' waits in the training process.
std::optional<Nanos> total_data_wait_ns(const Trace& trace) {
  const HostEvents& host = trace.host;
  std::vector<Interval> waits;
  for (std::size_t row = 0; row < host.size(); ++row) {
    if (host.role[row] == HostRole::LoaderWait &&
        trace.threads[host.thread[row].value].role != ThreadRole::LoaderWorker) {
      waits.push_back(host.interval(row));
    }
  }
  if (waits.empty()) return std::nullopt;
  return Coverage(std::move(waits)).total_ns();
}

void collect_thread_episodes(const RankView& view, std::size_t t, RankAnalysis& rank) {
  const HostEvents& host = view.trace.host;
  const Thread& thread = view.trace.threads[t];
  std::array<Nanos, kActivityCount> open_until_ns{};
  open_until_ns.fill(kBeforeTrace);
  const std::size_t earlier_fetches = rank.fetches.size();
  for (std::uint32_t row = thread.rows.first; row < thread.rows.last; ++row) {
    if (host.role[row] == HostRole::LoaderFetch) {
      rank.fetches.push_back(make_episode(view.trace, rank, row));
    }
    const Activity activity = activity_of(host.role[row]);
    if (activity == Activity::Running) continue;
    // A collection holds the interpreter's lock, on whichever thread it runs.
    const bool stops_all =
        activity == Activity::GarbageCollection && thread.pid == view.threads.training_pid;
    Nanos& until_ns = open_until_ns[static_cast<std::size_t>(activity)];
    if (!(view.threads.is_foreground[t] || stops_all) || host.end_ns[row] <= until_ns) continue;
    until_ns = host.end_ns[row];
    rank.episodes.push_back(make_episode(view.trace, rank, row));
  }
  const bool fetched = rank.fetches.size() > earlier_fetches;
  rank.loader_workers += fetched && !view.threads.is_foreground[t] ? 1 : 0;
}

}  // namespace

void find_episodes(const RankView& view, RankAnalysis& rank) {
  for (std::size_t t = 0; t < view.trace.threads.size(); ++t)
    collect_thread_episodes(view, t, rank);
  std::ranges::stable_sort(rank.episodes, {}, &Episode::time);
  std::ranges::stable_sort(rank.fetches, {}, &Episode::time);
  rank.data_wait_ns = total_data_wait_ns(view.trace);
  rank.visible.loader = rank.data_wait_ns.has_value();

  for (Episode& episode : rank.episodes) {
    if (episode.activity != Activity::LoaderWait) continue;
    episode.from_workers = waits_for_workers(rank, episode);
    if (episode.step == kNoIndex) continue;
    Step& step = rank.steps[episode.step];
    ++step.counts.batches;
    if (episode.samples) step.samples = step.samples.value_or(0) + *episode.samples;
  }
}

}  // namespace stepscope
