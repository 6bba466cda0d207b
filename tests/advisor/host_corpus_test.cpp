#include <gmock/gmock.h>

#include "tests/advisor/training_loop.h"
#include "tests/support/paths.h"

namespace stepscope::testing {
namespace {

class HostRulesOnCorpus : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!corpus_path("cpu-gloo")) GTEST_SKIP() << kNoCorpus;
  }
  static Analysis load(std::string_view run) { return analyze_corpus(run).value_or(Analysis()); }
};

TEST_F(HostRulesOnCorpus, AnUnknownCountOfWorkersGetsAFactor) {
  EXPECT_THAT(advise(load("imagenet-1-worker")).findings.at(0).fix,
              ::testing::ContainsRegex("num_workers=1[1-3] \\*"));
  // Its last step only joins the workers, and must not pass for one that no fix shortens.
  const Finding bursts = advise(load("dataparallel-2-gpus")).findings.at(0);
  EXPECT_LT(bursts.prediction.value_or(Prediction()).high_ns, 100 * kMillisecond);
}

TEST_F(HostRulesOnCorpus, WorkersArePredictedAsTheyWereMeasured) {
  const Analysis after = load("resnet50-workers-4");
  expect_prediction(load("resnet50-workers-0"), "dataloader-workers", after.step_median_ns, 0.05);
  EXPECT_TRUE(finds_nothing(after, "dataloader-workers"));
}

TEST_F(HostRulesOnCorpus, OnlyUnbucketedAllReducesAreToldToMerge) {
  EXPECT_FALSE(finds_nothing(load("unbucketed-allreduce"), "small-collectives"));
  EXPECT_TRUE(finds_nothing(load("ddp-host-bound"), "small-collectives"));
}

TEST_F(HostRulesOnCorpus, ATunedJobIsPromisedLittleButItsStraggler) {
  const Advice advice = gpu::advice_of(
      load("nanogpt-8-ranks"), {"straggler", "dataloader-workers", "small-collectives", "no-sync"});
  ASSERT_EQ(advice.findings.size(), 1U);
  EXPECT_EQ(advice.findings.front().ranks, std::vector{1});
  // Its owners moved the exchange into backward, and gained 1%.
  const Analysis before = load("nanogpt-hook-before");
  for (const Finding& finding :
       gpu::advice_of(before, {"comm-overlap", "gradient-compression"}).findings) {
    EXPECT_GT(finding.prediction.value_or(Prediction()).step_ns, before.step_ns * 97 / 100);
  }
}

}  // namespace
}  // namespace stepscope::testing
