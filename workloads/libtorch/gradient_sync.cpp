#include "workloads/libtorch/gradient_sync.h"

#include <algorithm>

namespace workload {

GradientSync::GradientSync(const std::vector<at::Tensor>& parameters, const World& world,
                           double bucket_mb) {
  if (!world.group) return;
  for (const at::Tensor& parameter : parameters) {
    std::vector<at::Tensor> tensors{parameter.detach()};
    world.group->broadcast(tensors)->wait();
  }

  const auto bucket_bytes = static_cast<std::int64_t>(bucket_mb * 1024 * 1024);
  auto buckets = std::get<0>(c10d::compute_bucket_assignment_by_size(
      parameters, {static_cast<std::size_t>(bucket_bytes)}));
  std::reverse(buckets.begin(), buckets.end());  // backward reaches the last layers first
  reducer_ = std::make_unique<c10d::Reducer>(
      parameters, buckets, world.group, /*expect_sparse_gradients=*/std::vector<bool>(),
      bucket_bytes, /*find_unused_parameters=*/false,
      // Views of the buckets would make LibTorch's `zero_grad` throw.
      /*gradient_as_bucket_view=*/false,
      /*param_names=*/std::unordered_map<std::size_t, std::string>(),
      /*first_bucket_bytes_cap=*/
      std::min<std::int64_t>(bucket_bytes, c10d::kDefaultFirstBucketBytes),
      /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false,
      /*bucket_bytes_cap_list=*/std::vector<std::int64_t>());
}

void GradientSync::before_forward() {
  if (!reducer_) return;
  reducer_->prepare_for_forward();
  reducer_->rebuild_buckets();  // once, in the order in which the first backward made gradients
}

void GradientSync::after_forward() {
  if (reducer_) reducer_->prepare_for_backward({});
}

}  // namespace workload
