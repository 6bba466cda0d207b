// Mixed precision: LibTorch has the machinery of `torch.amp.autocast`, but no scope for it.
#pragma once

#include <c10/core/DeviceType.h>
#include <c10/core/ScalarType.h>

#include "workloads/libtorch/options.h"

namespace workload {

/// What `--amp` means on this rank's device: bf16, fp16, or fp32 where it is off.
at::ScalarType autocast_dtype(const Options& options);

/// Runs its scope in mixed precision, unless `dtype` is fp32. Put only the forward pass in it.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType dtype);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  at::DeviceType device_;
};

}  // namespace workload
