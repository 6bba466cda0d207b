// Fused AdamW with dynamic loss scaling. LibTorch's own AdamW launches several kernels for each
// parameter, and LibTorch has no GradScaler.
#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace workload {

/// Nothing here makes the host wait: the device itself skips an update whose gradients overflowed.
class ScaledAdamW {
 public:
  /// `scale_loss` is for fp16, in which small gradients would round to zero.
  ScaledAdamW(std::vector<at::Tensor> parameters, double learning_rate, bool scale_loss);

  /// The loss to call `backward` on.
  [[nodiscard]] at::Tensor scaled(const at::Tensor& loss) const;

  void step();

 private:
  void update(const std::vector<at::Tensor>& gradients, const std::optional<at::Tensor>& overflow);

  std::vector<at::Tensor> parameters_;
  double learning_rate_;
  std::vector<at::Tensor> means_;
  std::vector<at::Tensor> squares_;
  at::Tensor updates_;      ///< how many were applied
  at::Tensor scale_;        ///< undefined where the loss is not scaled
  at::Tensor clean_steps_;  ///< since the scale last changed
};

}  // namespace workload
