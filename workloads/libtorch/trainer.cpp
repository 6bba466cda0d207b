#include "workloads/libtorch/trainer.h"

#include "workloads/libtorch/autocast.h"
#include "workloads/libtorch/nvtx_range.h"

namespace workload {
namespace {

/// Wider layers need smaller updates.
double learning_rate(const Sizes& sizes) { return std::min(3e-3, 0.2 / sizes.width); }

}  // namespace

Trainer::Trainer(Layer& model, const Options& options, const World& world)
    : model_(model),
      options_(options),
      device_(world.device),
      dtype_(autocast_dtype(options)),
      loader_(options, world),
      gradient_sync_(model.parameters(), world, options.bucket_mb),
      optimizer_(model.parameters(), learning_rate(options.sizes), dtype_ == at::kHalf) {}

at::Tensor Trainer::step() {
  at::Tensor step_loss = at::zeros({}, device_);
  for (int micro_batch = 1; micro_batch <= options_.accumulate; ++micro_batch) {
    const bool all_reduce = !options_.no_sync || micro_batch == options_.accumulate;
    const at::Tensor loss = forward(next_batch(), all_reduce);
    const NvtxRange range("backward");
    optimizer_.scaled(loss).backward();
    step_loss += loss.detach();
  }
  const NvtxRange range("optimizer");
  optimizer_.step();
  model_.zero_grad(/*set_to_none=*/true);
  return step_loss;
}

Samples Trainer::next_batch() {
  Samples batch;
  {
    const NvtxRange range("data");  // the wait alone: more workers would not shorten the copy
    batch = loader_.next();
  }
  const bool non_blocking = options_.pin_memory;
  return {batch.inputs.to(device_, non_blocking), batch.targets.to(device_, non_blocking)};
}

at::Tensor Trainer::forward(const Samples& batch, bool all_reduce) {
  const NvtxRange range("forward");
  const Autocast autocast(device_.type(), dtype_);
  if (all_reduce) gradient_sync_.before_forward();
  const at::Tensor logits = model_.forward(batch.inputs).flatten(0, -2);
  if (all_reduce) gradient_sync_.after_forward();
  return at::cross_entropy_loss(logits, batch.targets.flatten()) / options_.accumulate;
}

}  // namespace workload
