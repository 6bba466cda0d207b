#include <gmock/gmock.h>

#include "tests/advisor/training_loop.h"

namespace stepscope::testing {
namespace {

/// A log of `steps` steps like the window's, with a stall in each of `stalled`.
std::function<void(RankBuilder&)> log_with(RunLog::EventKind kind, Nanos length_ns, int steps,
                                           const std::vector<int>& stalled) {
  return [=](RankBuilder& rank) {
    RunLog& log = rank.trace.info.log;
    log.total_steps = steps;
    Nanos now_ns = 0;
    for (int step = 0; step < steps; ++step) {
      const Nanos start_ns = now_ns;
      if (std::ranges::count(stalled, step) > 0) {
        log.events.push_back({kind, {now_ns, now_ns + length_ns}, step});
        now_ns += length_ns;
      }
      now_ns += 35 * kMillisecond;
      log.steps.push_back({step, {start_ns, now_ns}});
    }
  };
}

TEST(RecurringStalls, OnlyTheLogShowsRareCheckpoints) {
  TrainingLoop loop;
  const Nanos step_ns = loop.analyze().step_ns;
  loop.describe = log_with(RunLog::EventKind::Checkpoint, 5 * kSecond, 1600, {499, 999, 1499});
  const Finding finding =
      expect_prediction(loop.analyze(), "blocking-checkpoint", step_ns + kMillisecond);
  const Prediction prediction = finding.prediction.value_or(Prediction());
  EXPECT_EQ(prediction.basis, Basis::Mean);
  EXPECT_NEAR(prediction.baseline_ns, step_ns + 10 * kMillisecond, 200 * kMicrosecond);

  loop.describe = log_with(RunLog::EventKind::Checkpoint, 5 * kSecond, 1600, {1599});
  EXPECT_TRUE(finds_nothing(loop.analyze(), "blocking-checkpoint"));
}

TEST(RecurringStalls, CompilationsThatHaveCeasedAreNoFinding) {
  TrainingLoop loop{.steps = 20};
  const Nanos step_ns = loop.analyze().step_ns;
  loop.before_step = [](RankBuilder& rank, int step) {
    if (step % 5 == 4) rank.pause("torch.compile", HostRole::Compilation, 200 * kMillisecond);
  };
  expect_prediction(loop.analyze(), "recompilation", step_ns);
  loop.describe =
      log_with(RunLog::EventKind::Compilation, 200 * kMillisecond, 20'000, {4, 9, 14, 19});
  EXPECT_TRUE(finds_nothing(loop.analyze(), "recompilation"));
}

TEST(Straggler, IsNamedWithItsHostAndLevelledWithItsPeers) {
  TrainingLoop loop{.ranks = 4};
  const Nanos step_ns = loop.analyze().step_ns;
  loop.before_step = [](RankBuilder& rank, int) {
    rank.host(rank.rank() == 2 ? 9 * kMillisecond : 0);
  };
  const Finding finding = expect_prediction(loop.analyze(), "straggler", step_ns);
  EXPECT_EQ(finding.ranks, std::vector{2});
  EXPECT_THAT(finding.fix, ::testing::HasSubstr("node2"));
}

TEST(Straggler, YieldsToItsCause) {
  for (const auto& cause :
       std::map<std::string, HostRole>{{"gc-pauses", HostRole::GarbageCollection},
                                       {"dataloader-workers", HostRole::LoaderWait}}) {
    const TrainingLoop loop{.before_step = [&](RankBuilder& rank, int) {
      if (rank.rank() == 1) rank.pause("SingleProcess", cause.second, 20 * kMillisecond);
    }};
    const Analysis analysis = loop.analyze();
    const Advice advice = gpu::advice_of(analysis, {"straggler", cause.first});
    ASSERT_EQ(advice.findings.size(), 1U) << cause.first;
    EXPECT_EQ(advice.findings.front().rule, cause.first);
    EXPECT_EQ(advice.findings.front().ranks, std::vector{1});
    EXPECT_FALSE(finds_nothing(analysis, "straggler"));
  }
}

TEST(Straggler, HidesAStallThatIsOffTheCriticalPath) {
  const TrainingLoop loop{.before_step = [](RankBuilder& rank, int) {
    rank.rank() == 0 ? rank.pause("torch.save", HostRole::Checkpoint, 5 * kMillisecond)
                     : rank.host(20 * kMillisecond);
  }};
  const Analysis analysis = loop.analyze();
  EXPECT_TRUE(finds_nothing(analysis, "blocking-checkpoint"));
  EXPECT_EQ(gpu::advice_of(analysis, {"blocking-checkpoint", "straggler"}).findings.size(), 2U);
}

Analysis with_loader_settings(const std::function<decltype(ObjectSettings::values)(int)>& of_rank) {
  return TrainingLoop{
      .before_step =
          [](RankBuilder& rank, int) {
            rank.pause("wait", HostRole::LoaderWait, kMicrosecond, {.object = 3});
          },
      .describe =
          [&](RankBuilder& rank) {
            rank.trace.info.log.total_steps = 12;
            rank.trace.info.settings.push_back({"dataloader", 3, {}, of_rank(rank.rank())});
          }}
      .analyze();
}

TEST(DistributedSampler, SetEpochIsMissedOnlyOnceAnEpochHasPassed) {
  const auto silent_with = [](std::int64_t length, std::int64_t calls) {
    const Analysis analysis = with_loader_settings([=](int) {
      return decltype(ObjectSettings::values){{"shuffle", true},
                                              {"epochs", std::int64_t{2}},
                                              {"length", length},
                                              {"set_epoch_calls", calls}};
    });
    return finds_nothing(analysis, "distributed-sampler");
  };
  EXPECT_FALSE(silent_with(8, 0));
  EXPECT_TRUE(silent_with(8, 2));
  EXPECT_TRUE(silent_with(100, 0));
}

TEST(DistributedSampler, EqualIndicesIntoDifferentShardsAreNoFinding) {
  const auto silent_with = [](std::int64_t length_step) {
    const Analysis analysis = with_loader_settings([=](int rank) {
      return decltype(ObjectSettings::values){{"distributed_sampler", false},
                                              {"sample_digest", std::string("ab")},
                                              {"length", 100 + rank * length_step}};
    });
    return finds_nothing(analysis, "distributed-sampler");
  };
  EXPECT_FALSE(silent_with(0));
  EXPECT_TRUE(silent_with(1));
}

TEST(DebugMode, BlockingLaunchesMatterOnlyWithAGpu) {
  TrainingLoop loop{.describe = [](RankBuilder& rank) {
    rank.trace.info.environment = {{"CUDA_LAUNCH_BLOCKING", "1"},
                                   {"TORCH_DISTRIBUTED_DEBUG", "INFO"}};
  }};
  EXPECT_EQ(gpu::advice_of(loop.analyze(), {"debug-mode"}).findings.at(0).fix,
            "unset CUDA_LAUNCH_BLOCKING");
  loop.gloo = true;
  EXPECT_TRUE(finds_nothing(loop.analyze(), "debug-mode"));
}

/// Steps of 40 ms, a quarter of them without a core, beside workers that compute for `fetch_ns`.
Analysis crowded_by_workers(std::int64_t workers, Nanos fetch_ns) {
  return analyze_job(1, [=](RankBuilder& rank) {
    rank.trace.info.machine = {.usable_cores = 4};
    rank.trace.info.settings = {{"dataloader", 3, {}, {{"num_workers", workers}}}};
    const auto step = [&] {
      rank.elsewhere(1, ThreadRole::LoaderWorker, "fetch", HostRole::LoaderFetch,
                     {rank.now_ns(), rank.now_ns() + fetch_ns}, {.object = 3, .cpu_ns = fetch_ns});
      rank.pause("wait", HostRole::LoaderWait, 100 * kMicrosecond, {.object = 3});
      rank.pause("forward", HostRole::Forward, 40 * kMillisecond);
    };
    for (int i = 0; i < 8; ++i) {
      rank.range("ProfilerStep#" + std::to_string(i), HostRole::Step, step,
                 {.cpu_ns = 30 * kMillisecond, .run_queue_ns = 10 * kMillisecond});
    }
  });
}

TEST(Oversubscribed, WorkersAreCutOnlyWhereTheyTakeTheCores) {
  const Advice advice =
      gpu::advice_of(crowded_by_workers(16, 35 * kMillisecond), {"dataloader-oversubscribed"});
  EXPECT_EQ(advice.findings.at(0).fix, "DataLoader(..., num_workers=3)");
  EXPECT_TRUE(finds_nothing(crowded_by_workers(3, 35 * kMillisecond), "dataloader-oversubscribed"));
  EXPECT_TRUE(finds_nothing(crowded_by_workers(16, kMillisecond), "dataloader-oversubscribed"));
}

}  // namespace
}  // namespace stepscope::testing
