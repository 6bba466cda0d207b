// The generated data.
#pragma once

#include <ATen/ATen.h>

#include "workloads/libtorch/options.h"

namespace workload {

/// The first dimension of both counts the samples.
struct Samples {
  at::Tensor inputs;
  at::Tensor targets;
};

/// A power of two, so that any odd stride visits every sample.
constexpr int kDistinctSamples = 1024;

/// On the CPU, and the same on every rank.
Samples generate_samples(const Options& options);

}  // namespace workload
