// A data-parallel training loop for the builder, with a knob for each fault of the host and of
// gradient traffic. Turning a knob back gives the true step after that fault's fix.
#pragma once

#include <gtest/gtest.h>

#include "tests/advisor/gpu_jobs.h"

namespace stepscope::testing {

struct TrainingLoop {
  int ranks = 2;
  int steps = 12;
  bool gloo = false;  ///< on CPUs, and on a host for each rank
  bool ddp = true;
  int micro_batches = 1;
  bool reduces_each_micro_batch = false;
  Nanos forward_ns = 10 * kMillisecond;
  Nanos backward_ns = 24 * kMillisecond;
  int reductions = 8;  ///< spread over the backward pass
  BuiltCollective reduction{.bytes = 25'000'000, .transfer_ns = 200 * kMicrosecond};
  bool blocking_reductions = false;
  bool reduces_after_backward = false;
  int forward_reductions = 0;  ///< as under tensor parallelism
  std::function<void(RankBuilder&, int step)> before_step;
  std::function<void(RankBuilder&)> describe;  ///< adds settings, the log and the like

  [[nodiscard]] Analysis analyze() const {
    return analyze_job(ranks, [this](RankBuilder& rank) {
      if (gloo) rank.trace.info.machine.gpus.clear();
      rank.trace.info.machine.host = "node" + std::to_string(rank.rank());
      rank.trace.info.settings.push_back({.kind = "torch", .id = 1});
      if (ddp) rank.trace.info.settings.push_back({.kind = "ddp", .id = 2});
      rank.steps(steps, [&](int step) { run_step(rank, step); });
      if (describe) describe(rank);
    });
  }

 private:
  void compute(RankBuilder& rank, Nanos length_ns) const {
    if (gloo) {
      rank.op("aten::mm", [&] { rank.host(length_ns); });
    } else {
      rank.kernel("ampere_bf16_s16816gemm", length_ns);
    }
  }
  void reduce(RankBuilder& rank) const {
    rank.host(25 * kMicrosecond);
    gloo ? rank.host_collective(reduction) : rank.collective(reduction);
  }
  void join(RankBuilder& rank) const {
    gloo ? rank.wait_for_host_collectives() : rank.stream_wait(kComputeStream, kCommStream);
  }

  void run_backward(RankBuilder& rank, bool reduces) const {
    for (int i = 0; i < reductions; ++i) {
      compute(rank, backward_ns / reductions);
      if (reduces) reduce(rank);
      if (reduces && (blocking_reductions || i + 1 == reductions)) join(rank);
    }
  }

  void run_step(RankBuilder& rank, int step) const {
    if (before_step) before_step(rank, step);
    for (int batch = 1; batch <= micro_batches; ++batch) {
      rank.range("forward", HostRole::Forward, [&] {
        compute(rank, forward_ns);
        for (int i = 0; i < forward_reductions; ++i) reduce(rank);
        if (forward_reductions > 0) join(rank);
      });
      const bool reduces = reduces_each_micro_batch || batch == micro_batches;
      rank.range("backward", HostRole::Backward,
                 [&] { run_backward(rank, reduces && !reduces_after_backward); });
    }
    if (reduces_after_backward) {
      rank.host(kMicrosecond);
      for (int i = 0; i < reductions; ++i) reduce(rank);
      join(rank);
    }
    rank.range("optimizer", HostRole::Optimizer, [&] { compute(rank, kMillisecond); });
    if (!gloo) rank.device_sync();
  }
};

/// The rule's one finding, whose range must hold `true_ns`, and whose prediction must be near it.
inline Finding expect_prediction(const Analysis& analysis, std::string_view id, Nanos true_ns,
                                 double tolerance = 0.03) {
  const Advice advice = gpu::advice_of(analysis, {id});
  if (advice.findings.empty() || !advice.findings.front().prediction) {
    ADD_FAILURE() << id << " predicts nothing";
    return {};
  }
  const Prediction& prediction = *advice.findings.front().prediction;
  gpu::expect_range_holds(advice.findings.front(), true_ns);
  EXPECT_NEAR(static_cast<double>(prediction.step_ns) / static_cast<double>(true_ns), 1, tolerance)
      << id;
  return advice.findings.front();
}

inline bool finds_nothing(const Analysis& analysis, std::string_view id) {
  return gpu::advice_of(analysis, {id}).findings.empty();
}

}  // namespace stepscope::testing
