#include <fmt/core.h>

#include <cmath>

#include "advisor/evidence/loader.h"
#include "advisor/evidence/settings.h"
#include "advisor/format.h"
#include "advisor/rule.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// Batches vary, so workers that only just keep up still stall some steps.
constexpr double kWorkerHeadroom = 1.25;

/// The CPU time, per batch, that workers would take from the training thread for lack of cores.
Nanos crowding_per_batch_ns(const RuleContext& context, const LoaderUse& use, Nanos target_ns) {
  const std::optional<double> cores = cores_per_rank(context.analysis, *use.rank);
  if (!cores) return 0;
  // A worker spends about as much on sending a batch as the training thread on receiving it.
  const Nanos worker_ns = use.preparation_cpu_ns.value_or(0) + hand_over_ns(use);
  const double spare_ns =
      std::max(0.0, *cores - 1) * static_cast<double>(target_ns) / use.batches_per_step;
  const double taken_ns = std::max(0.0, static_cast<double>(worker_ns) - spare_ns);
  return static_cast<Nanos>(taken_ns / std::max(1.0, *cores));
}

std::string workers_fix(const LoaderUse& use, std::int64_t workers) {
  const std::string framework =
      use.settings == nullptr ? "" : use.settings->get<std::string>("framework").value_or("");
  if (framework == "transformers") {
    return fmt::format(
        "TrainingArguments(..., dataloader_num_workers={}, dataloader_persistent_workers=True)",
        workers);
  }
  return fmt::format("DataLoader(..., num_workers={}, persistent_workers=True)", workers);
}

Edit feed_from_workers(Nanos wait_ns, Nanos floor_ns) {
  return [=](Scenario& scenario) {
    cap_loader_waits(scenario, wait_ns);
    scenario.step_floor_ns = std::max(scenario.step_floor_ns, floor_ns);
  };
}

Finding describe_loader_wait(const RuleContext& context, const LoaderUse& use) {
  const int rank = use.rank->info.rank;
  Finding finding{.title = context.analysis.has_gpu() ? "The GPU waits for the DataLoader"
                                                      : "Training waits for the DataLoader",
                  .site = use.settings != nullptr ? use.settings->site : SourceSite(),
                  .ranks = use.ranks};
  finding.evidence.push_back({fmt::format("The training thread waits {} a step for batches.",
                                          format_duration(use.wait_per_step_ns)),
                              share(use.wait_per_step_ns, kMicrosecond), "us", rank,
                              use.longest_wait});
  if (use.preparation_ns) {
    const std::string where = use.workers == 0 || !use.workers
                                  ? "in the training process"
                                  : "by " + format_count(*use.workers, "worker");
    const std::string cpu =
        use.preparation_cpu_ns
            ? fmt::format(", {} of it on a CPU", format_duration(*use.preparation_cpu_ns))
            : "";
    finding.evidence.push_back({fmt::format("Batches are prepared {}: {} each{}.", where,
                                            format_duration(*use.preparation_ns), cpu),
                                share(*use.preparation_ns, kMicrosecond), "us", rank});
  }
  if (use.settings != nullptr && use.settings->get<bool>("iterable").value_or(false)) {
    finding.risk =
        "Each worker runs its own copy of an IterableDataset. Shard it with "
        "torch.utils.data.get_worker_info(), or samples repeat.";
  }
  return finding;
}

RuleResult check_dataloader_workers(const RuleContext& context) {
  const std::optional<LoaderUse> use = find_loader_use(context.analysis);
  if (!use) {
    if (context.analysis.ranks.front().visible.loader) return NothingFound{};
    return NotChecked{"The trace shows no DataLoader. `stepscope record` sees every one."};
  }
  const Nanos hand_over = hand_over_ns(*use);
  const double least_wait_ns = 2 * use->batches_per_step * static_cast<double>(hand_over);
  if (static_cast<double>(use->wait_per_step_ns) < least_wait_ns) return NothingFound{};
  const Nanos target_ns = context.step_with(feed_from_workers(hand_over, 0));
  if (target_ns <= 0) return NothingFound{};
  const Nanos crowding_ns = crowding_per_batch_ns(context, *use, target_ns);

  Proposal proposal{.finding = describe_loader_wait(context, *use)};
  Nanos floor_ns = 0;
  if (use->workers && use->preparation_ns) {
    const double step_work_ns = use->batches_per_step * static_cast<double>(*use->preparation_ns);
    const double pace_ns =
        static_cast<double>(target_ns) + use->batches_per_step * static_cast<double>(crowding_ns);
    const auto workers = std::max<std::int64_t>(
        2, std::llround(std::ceil(kWorkerHeadroom * step_work_ns / pace_ns)));
    if (workers <= *use->workers) return NothingFound{};
    floor_ns = static_cast<Nanos>(step_work_ns / static_cast<double>(workers));
    proposal.finding.fix = workers_fix(*use, workers);
    proposal.finding.changes = {{"dataloader.num_workers", std::to_string(workers)},
                                {"dataloader.persistent_workers", "true"}};
  } else {
    // Workers that never rest deliver a step's batches in a step's time.
    const double factor = share(context.analysis.step_ns, target_ns);
    if (factor < 1.1) return NothingFound{};
    proposal.finding.fix =
        fmt::format("DataLoader(..., num_workers={} * <the present count>), cores permitting",
                    std::max<std::int64_t>(2, std::llround(factor)));
    proposal.finding.evidence.push_back(
        {fmt::format(
             "The workers deliver a step's batches every {}, and the rest of the step needs "
             "them every {}: {} times as often.",
             format_duration(context.analysis.step_ns), format_duration(target_ns),
             format_number(std::round(factor * 10) / 10)),
         factor, "factor", use->rank->info.rank});
  }
  const Nanos wait_ns = hand_over + crowding_ns;
  proposal.gain = Gain{.expected = feed_from_workers(wait_ns, floor_ns),
                       .optimistic = feed_from_workers(wait_ns / 2, floor_ns),
                       .pessimistic = feed_from_workers(wait_ns * 3 / 2 + hand_over, floor_ns)};
  if (!use->rank->info.machine.usable_cores)
    proposal.gain->assumption = "The host has cores to spare for the workers.";
  return proposal;
}

}  // namespace

Rule dataloader_workers_rule() {
  return {.id = "dataloader-workers",
          .summary = "Steps wait for batches, and more workers would have them ready.",
          .evidence =
              "The training thread waits for a loader at least twice as long as handing a "
              "batch over takes. num_workers=0 alone is no finding.",
          .fix =
              "Set num_workers to a batch's preparation time over the predicted step, with a "
              "quarter to spare. The count is per rank. Where the present count was not "
              "recorded, the fix is a factor.",
          .gain =
              "Replay. Each wait shrinks to the cost of a hand-over, plus the CPU time that "
              "workers take from the training thread where the local ranks have too few cores.",
          .check = check_dataloader_workers};
}

}  // namespace stepscope
