#include "advisor/trials/tuner.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "advisor/trials/checks.h"

namespace stepscope {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Finding advice_to_set(const std::string& rule, const std::string& key, const std::string& value) {
  return {.rule = rule,
          .fix = std::string(setting_name(key)) + "=" + value,
          .changes = {{key, value}},
          .prediction = Prediction{.baseline_ns = 2, .step_ns = 1}};
}

/// Made-up measurements of a job that computes for 40 ms a step, and takes every setting.
class MadeUpJob {
 public:
  double load_ms = 0;
  double run_noise = 0.005;
  std::vector<Finding> findings;
  std::function<void(const Overrides&, Trial&)> alter = [](const Overrides&, Trial&) {};
  std::size_t most_trials = 100;
  std::vector<std::string> labels;
  std::mt19937 random{1};

  Trial measure(const Overrides& overrides) {
    const int workers = overrides.contains(kWorkersKey) ? std::stoi(overrides.at(kWorkersKey)) : 0;
    const double step_ms = workers == 0 ? 40 + load_ms : std::max(40.0, load_ms / workers);
    const double run_ms = step_ms * (1 + run_noise * normal_(random));
    Trial trial{.samples_per_step = 32, .ranks = {{}}, .findings = findings};
    trial.loader = ObjectSettings{
        .values = {{"num_workers", std::int64_t{workers}}, {"dataset", std::string("Images")}}};
    trial.loader_wait_share = 1 - 40 / step_ms;
    Trial::Rank& rank = trial.ranks.front();
    for (int step = 0; step < 30; ++step) {
      trial.steps_ns.push_back(std::llround(1e6 * run_ms * (1 + 0.01 * normal_(random))));
      rank.witness.losses.push_back(2 - 0.02 * step);
      rank.witness.samples.push_back(step);
    }
    for (const auto& [key, value] : overrides) {
      rank.settings.push_back({.kind = key.substr(0, key.find('.')),
                               .values = {{std::string(setting_name(key)), value}}});
    }
    alter(overrides, trial);
    return trial;
  }

  Tuning tuned(const TuneOptions& options = {}) {
    const auto run = [this](const Overrides& overrides, const std::string& label) {
      labels.push_back(label);
      return labels.size() > most_trials ? std::nullopt : std::optional(measure(overrides));
    };
    return tune(measure({}), options, {run});
  }

 private:
  std::normal_distribution<double> normal_;
};

MadeUpJob job_that_waits(double load_ms = 60) {
  MadeUpJob job;
  job.load_ms = load_ms;
  job.findings = {advice_to_set("dataloader-workers", kWorkersKey, "2")};
  return job;
}

void scale_steps(Trial& trial, double factor) {
  for (Nanos& step_ns : trial.steps_ns) step_ns = std::llround(factor * step_ns);
}

TEST(Tuner, KeepsAGainAfterInterleavedRepeats) {
  MadeUpJob job = job_that_waits();
  const Tuning tuning = job.tuned();
  EXPECT_THAT(job.labels,
              ElementsAre("num_workers=2", "baseline", "num_workers=2", "num_workers=1"));
  EXPECT_EQ(tuning.settings, (Overrides{{kWorkersKey, "2"}, {kDatasetKey, "Images"}}));
  EXPECT_NEAR(tuning.speedup.factor, 2.5, 0.05);
  EXPECT_EQ(tuning.attempts.back().verdict, FixVerdict::Slower);
}

TEST(Tuner, SearchesBeyondTheAdvisedWorkers) {
  const Tuning tuning = job_that_waits(190).tuned();
  EXPECT_EQ(tuning.settings.at(kWorkersKey), "5");
  EXPECT_THAT(tuning.kept_rules(), ElementsAre("dataloader-workers"));
  ASSERT_EQ(tuning.kept_fixes().size(), 1);
  EXPECT_EQ(tuning.kept_fixes().front().line, "num_workers=5");
}

TEST(Tuner, TriesWorkersWhereTheBestFixNeedsAnEdit) {
  MadeUpJob job = job_that_waits();
  job.findings = {{.rule = "preprocessing"}};
  EXPECT_THAT(job.tuned().kept_rules(), ElementsAre("dataloader-workers"));
}

TEST(Tuner, TriesFewerWorkersWhereMemoryRunsOut) {
  MadeUpJob job = job_that_waits();
  job.alter = [](const Overrides& overrides, Trial& trial) {
    if (prefetched_batches(overrides) > 2) trial.failure = Rejection{FixVerdict::OutOfMemory};
  };
  EXPECT_EQ(job.tuned().settings.at(kWorkersKey), "1");
}

TEST(Tuner, AnalyzesAgainAfterAKeptFix) {
  MadeUpJob job = job_that_waits();
  job.alter = [](const Overrides& overrides, Trial& trial) {
    if (overrides.contains(kWorkersKey))
      trial.findings = {advice_to_set("threads", "torch.num_threads", "1")};
    if (overrides.contains("torch.num_threads")) scale_steps(trial, 0.8);
  };
  const Tuning tuning = job.tuned();
  EXPECT_THAT(tuning.kept_rules(), ElementsAre("dataloader-workers", "threads"));
  EXPECT_NEAR(tuning.speedup.factor, 2.5 / 0.8, 0.06);
}

TEST(Tuner, RarelyMistakesNoiseForAGain) {
  int kept = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    MadeUpJob job;
    job.random.seed(seed);
    job.run_noise = 0.03;
    job.findings = {advice_to_set("buckets", "ddp.bucket_cap_mb", "5")};
    kept += job.tuned().settings.empty() ? 0 : 1;
  }
  EXPECT_LE(kept, 10);
}

TEST(Tuner, FindsASmallGainOnAQuietMachine) {
  MadeUpJob job;
  job.findings = {advice_to_set("buckets", "ddp.bucket_cap_mb", "5")};
  job.alter = [](const Overrides& overrides, Trial& trial) {
    scale_steps(trial, overrides.empty() ? 1 : 0.96);
  };
  EXPECT_THAT(job.tuned().kept_rules(), ElementsAre("buckets"));
}

TEST(Tuner, IsNotFooledByAColdBaseline) {
  MadeUpJob job;
  job.findings = {advice_to_set("buckets", "ddp.bucket_cap_mb", "5")};
  job.alter = [&](const Overrides&, Trial& trial) {
    scale_steps(trial, job.labels.empty() ? 2 : 1);
  };
  const Tuning tuning = job.tuned();
  EXPECT_THAT(tuning.settings, IsEmpty());
  EXPECT_EQ(tuning.speedup.factor, 1);
}

TEST(Tuner, JudgesALargerBatchBySamplesAndOnlyIfAllowed) {
  MadeUpJob job;
  job.findings = {advice_to_set("batch-size", kBatchSizeKey, "64")};
  job.alter = [](const Overrides& overrides, Trial& trial) {
    if (overrides.empty()) return;
    scale_steps(trial, 1.6);
    trial.samples_per_step = 64;
    for (double& loss : trial.ranks.front().witness.losses) loss *= 0.8;
  };
  EXPECT_THAT(job.tuned().left_to_do.at(0).reason, HasSubstr("--allow-numerics"));
  EXPECT_THAT(job.labels, IsEmpty());
  EXPECT_NEAR(job.tuned({.allow_numerics = true}).speedup.factor, 1.25, 0.03);
}

TEST(Tuner, LeavesWhatItCannotApply) {
  MadeUpJob job;
  job.findings = {{.rule = "host-sync"},
                  advice_to_set("amp", "autocast.dtype", "float16"),
                  advice_to_set("nccl", "env.NCCL_ALGO", "Tree"),
                  advice_to_set("other", "model.layers", "1")};
  EXPECT_EQ(job.tuned({.allow_numerics = true}).left_to_do.size(), 4);
  EXPECT_THAT(job.labels, IsEmpty());
}

TEST(Tuner, KeepsNothingOnOneTrialOrInADryRun) {
  MadeUpJob job = job_that_waits();
  EXPECT_EQ(job.tuned({.dry_run = true}).attempts.at(0).verdict, FixVerdict::Undecided);
  EXPECT_THAT(job.labels, IsEmpty());
  job.most_trials = 2;
  const Tuning tuning = job.tuned();
  EXPECT_TRUE(tuning.cut_short);
  EXPECT_THAT(tuning.settings, IsEmpty());
  EXPECT_EQ(tuning.left_to_do.size(), 1);
}

TEST(Tuner, RejectsAFasterTrialThatTrainsWrongly) {
  using Damage = std::function<void(Trial::Rank&)>;
  const std::vector<std::pair<FixVerdict, Damage>> cases = {
      {FixVerdict::NoEffect, [](Trial::Rank& rank) { rank.settings.clear(); }},
      {FixVerdict::LossDiffers, [](Trial::Rank& rank) { rank.witness.losses[3] = NAN; }},
      {FixVerdict::LossDiffers, [](Trial::Rank& rank) { rank.witness.losses.assign(30, 2); }},
      {FixVerdict::RepeatsSamples, [](Trial::Rank& rank) { rank.witness.unsharded_workers = 2; }},
      {FixVerdict::RepeatsSamples, [](Trial::Rank& rank) {
         for (std::uint64_t& sample : rank.witness.samples) sample /= 2;
       }}};
  for (const auto& expected : cases) {
    MadeUpJob job = job_that_waits();
    job.alter = [&](const Overrides& overrides, Trial& trial) {
      if (!overrides.empty()) expected.second(trial.ranks.front());
    };
    const Tuning tuning = job.tuned();
    ASSERT_EQ(tuning.attempts.size(), 1);
    EXPECT_EQ(tuning.attempts.front().verdict, expected.first);
    EXPECT_THAT(tuning.settings, IsEmpty());
  }
}

TEST(TrialChecks, AllowWhatTheBaselineDoesToo) {
  MadeUpJob job;
  std::normal_distribution<double> batch_noise(0, 0.3);
  job.alter = [&](const Overrides&, Trial& trial) {
    for (double& loss : trial.ranks.front().witness.losses) loss += batch_noise(job.random);
    for (std::uint64_t& sample : trial.ranks.front().witness.samples) sample = job.random() % 20;
  };
  const Trial baseline = job.measure({});
  for (int repeat = 0; repeat < 20; ++repeat) {
    const Trial trial = job.measure({});
    EXPECT_FALSE(check_samples(baseline, trial));
    EXPECT_FALSE(check_loss_follows({baseline}, trial, false));
  }
}

TEST(TrialChecks, SeeThatTheScriptOverruledAVariable) {
  Trial trial{
      .ranks = {{.settings = {{.kind = "torch", .values = {{"num_threads", std::int64_t{8}}}}},
                 .environment = {{"OMP_NUM_THREADS", "1"}, {"NCCL_ALGO", "Ring"}}}}};
  EXPECT_TRUE(check_effect({{"env.NCCL_ALGO", ""}}, trial));
  EXPECT_FALSE(check_effect({{"env.NCCL_PROTO", ""}}, trial));
  EXPECT_TRUE(check_effect({{"env.OMP_NUM_THREADS", "1"}}, trial));
  trial.ranks.front().settings.front().values["num_threads"] = std::int64_t{1};
  EXPECT_FALSE(check_effect({{"env.OMP_NUM_THREADS", "1"}}, trial));
}

}  // namespace
}  // namespace stepscope
