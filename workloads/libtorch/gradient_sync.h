// What DistributedDataParallel does around c10d's reducer.
#pragma once

#include <memory>
#include <torch/csrc/distributed/c10d/reducer.hpp>
#include <vector>

#include "workloads/libtorch/world.h"

namespace workload {

/// Averages gradients over the ranks, bucket by bucket, while backward runs.
/// With no process group it does nothing.
class GradientSync {
 public:
  /// Also gives every rank the parameters of rank 0.
  GradientSync(const std::vector<at::Tensor>& parameters, const World& world, double bucket_mb);

  /// Call both around each forward pass whose backward should all-reduce, and neither for
  /// `no_sync`. If they are never called, the ranks drift apart without any error.
  void before_forward();
  void after_forward();

 private:
  std::unique_ptr<c10d::Reducer> reducer_;
};

}  // namespace workload
