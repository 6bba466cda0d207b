#include <gmock/gmock.h>

#include "advisor/evidence/loader_queue.h"
#include "tests/advisor/gpu_jobs.h"

namespace stepscope::testing {
namespace {

struct BuiltLoader {
  std::uint64_t id = 1;
  std::function<Nanos(int step)> batch_ns;
  std::int64_t length = 1000;
};

/// One CPU computes for 20 ms a step, after preparing a batch of each loader itself.
Finding advice_on_loaders(const std::vector<BuiltLoader>& loaders) {
  const Analysis analysis = analyze_job(1, [&](RankBuilder& rank) {
    for (const BuiltLoader& loader : loaders) {
      rank.trace.info.settings.push_back({"dataloader",
                                          loader.id,
                                          {"train.py", static_cast<int>(loader.id)},
                                          {{"num_workers", std::int64_t{0}},
                                           {"length", loader.length},
                                           {"epochs", std::int64_t{5}}}});
    }
    rank.steps(20, [&](int step) {
      for (const BuiltLoader& loader : loaders) {
        rank.range("wait", HostRole::LoaderWait,
                   [&] {
                     rank.pause("fetch", HostRole::LoaderFetch, loader.batch_ns(step),
                                {.object = loader.id});
                   },
                   {.object = loader.id});
      }
      rank.pause("forward", HostRole::Forward, 20 * kMillisecond);
    });
  });
  return gpu::finding_of(analysis, "dataloader-workers");
}

auto always_ms(int time_ms) {
  return [=](int) { return time_ms * kMillisecond; };
}

TEST(DataloaderWorkers, NamesEverySlowLoaderAndCountsNoFastOne) {
  EXPECT_EQ(advice_on_loaders({{1, always_ms(45)}, {2, always_ms(40)}}).fix,
            "DataLoader(..., num_workers=3, persistent_workers=True), and likewise at train.py:2");
  EXPECT_EQ(advice_on_loaders({{1, always_ms(45)}, {2, always_ms(1)}}).fix,
            "DataLoader(..., num_workers=3, persistent_workers=True)");
}

TEST(DataloaderWorkers, DeepensTheQueueForBatchesThatTakeFarLonger) {
  const auto uneven_ns = [](int step) { return (step % 10 == 9 ? 300 : 1) * kMillisecond; };
  EXPECT_THAT(advice_on_loaders({{1, uneven_ns}}).fix, ::testing::HasSubstr("prefetch_factor="));
}

TEST(DataloaderWorkers, StillWaitsForTheFirstBatchOfShortEpochs) {
  const Finding finding = advice_on_loaders({{1, always_ms(80), 4}});
  EXPECT_THAT(finding.fix, ::testing::HasSubstr("num_workers=4"));
  // Three steps of 21 ms, and one that also waits 80.
  gpu::expect_predicts(finding, 41 * kMillisecond);
}

TEST(LoaderQueue, IsHeldUpByItsSlowestWorkerAndNotByOneSlowBatch) {
  EXPECT_EQ(simulate_queue_ns({4, 2}, {60, 60, 60, 60}, 20), 20);
  EXPECT_EQ(simulate_queue_ns({2, 2}, {60, 60, 60, 60}, 20), 30);
  EXPECT_EQ(simulate_queue_ns({2, 2}, {100, 0, 100, 0}, 20), 50);
  EXPECT_EQ(simulate_queue_ns({2, 2}, {10, 10, 900, 10}, 20), 20);
}

}  // namespace
}  // namespace stepscope::testing
