#include <gmock/gmock.h>

#include "tests/advisor/training_loop.h"

namespace stepscope::testing {
namespace {

class HostRulesOnCorpus : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!analyze_corpus("cpu-gloo")) GTEST_SKIP() << "the corpus of real traces is absent";
  }
  static Analysis load(std::string_view run) { return analyze_corpus(run).value_or(Analysis()); }
};

TEST_F(HostRulesOnCorpus, LoaderBoundJobsLeadWithTheLoader) {
  EXPECT_THAT(advise(load("imagenet-1-worker")).findings.at(0).fix,
              ::testing::ContainsRegex("num_workers=1[1-3] \\*"));
  EXPECT_EQ(advise(load("no-step-marks")).findings.at(0).rule, "dataloader-workers");
}

TEST_F(HostRulesOnCorpus, WorkersArePredictedAsTheyWereMeasured) {
  const Analysis after = load("resnet50-workers-4");
  expect_prediction(load("resnet50-workers-0"), "dataloader-workers", after.step_median_ns, 0.05);
  EXPECT_TRUE(is_silent(after, "dataloader-workers"));
}

TEST_F(HostRulesOnCorpus, OnlyUnbucketedAllReducesAreToldToMerge) {
  EXPECT_FALSE(is_silent(load("unbucketed-allreduce"), "small-collectives"));
  EXPECT_TRUE(is_silent(load("ddp-host-bound"), "small-collectives"));
}

TEST_F(HostRulesOnCorpus, ATunedJobIsPromisedLittleButItsStraggler) {
  const Advice advice = advise_by(
      load("nanogpt-8-ranks"), {"straggler", "dataloader-workers", "small-collectives", "no-sync"});
  ASSERT_EQ(advice.findings.size(), 1U);
  EXPECT_EQ(advice.findings.front().ranks, std::vector{1});
  // Its owners moved the exchange into backward, and gained 1%.
  const Analysis before = load("nanogpt-hook-before");
  for (const Finding& finding :
       advise_by(before, {"comm-overlap", "gradient-compression"}).findings) {
    EXPECT_GT(finding.prediction.value_or(Prediction()).step_ns, before.step_ns * 97 / 100);
  }
}

TEST_F(HostRulesOnCorpus, UnrecordedWorkIsPromisedNoGain) {
  for (const Finding& finding : advise(load("recsys-missing-work")).findings) {
    EXPECT_FALSE(finding.prediction) << finding.rule;
  }
}

}  // namespace
}  // namespace stepscope::testing
