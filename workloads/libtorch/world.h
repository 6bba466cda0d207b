// This process's place in the job: its rank, its device and its process group.
#pragma once

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "workloads/libtorch/options.h"

namespace workload {

struct World {
  int rank = 0;
  int size = 1;
  at::Device device = at::kCPU;
  c10::intrusive_ptr<c10d::ProcessGroup> group;  ///< null without a launcher
};

/// Reads torchrun's environment, and joins the other ranks: by NCCL on GPUs, by gloo on CPUs.
World join_world(const Options& options);

}  // namespace workload
