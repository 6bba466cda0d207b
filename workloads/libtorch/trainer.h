// One rank's training step.
#pragma once

#include "workloads/libtorch/gradient_sync.h"
#include "workloads/libtorch/loader.h"
#include "workloads/libtorch/models.h"
#include "workloads/libtorch/optimizer.h"

namespace workload {

class Trainer {
 public:
  /// All arguments must outlive it.
  Trainer(Layer& model, const Options& options, const World& world);

  /// Makes one update, and returns its loss without waiting for the device.
  at::Tensor step();

 private:
  Samples next_batch();
  at::Tensor forward(const Samples& batch, bool all_reduce);

  Layer& model_;
  const Options& options_;
  at::Device device_;
  at::ScalarType dtype_;
  Loader loader_;
  GradientSync gradient_sync_;
  ScaledAdamW optimizer_;
};

}  // namespace workload
