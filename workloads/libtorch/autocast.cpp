#include "workloads/libtorch/autocast.h"

#include <ATen/autocast_mode.h>
#include <ATen/cuda/CUDAContextLight.h>

namespace workload {

at::ScalarType autocast_dtype(const Options& options) {
  if (options.amp == "off") return at::kFloat;
  const bool before_ampere = options.cuda && at::cuda::getCurrentDeviceProperties()->major < 8;
  const bool fp16 = options.amp == "fp16" || (options.amp == "on" && before_ampere);
  return fp16 ? at::kHalf : at::kBFloat16;
}

Autocast::Autocast(at::DeviceType device, at::ScalarType dtype) : device_(device) {
  if (dtype == at::kFloat) return;
  at::autocast::set_autocast_dtype(device, dtype);
  at::autocast::set_autocast_enabled(device, true);
}

Autocast::~Autocast() {
  at::autocast::set_autocast_enabled(device_, false);
  // The cache holds casts of the weights. Kept, it would serve them stale after every update.
  at::autocast::clear_cache();
}

}  // namespace workload
