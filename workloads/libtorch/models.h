// A residual CNN that classifies images, and a causal transformer that predicts tokens.
// Neither has batch statistics or dropout, so several ranks compute what one process would on
// their combined batch.
#pragma once

#include <torch/nn/module.h>

#include <memory>

#include "workloads/libtorch/options.h"

namespace workload {

constexpr int kClasses = 16;
constexpr int kVocabulary = 64;

struct Layer : torch::nn::Module {
  virtual at::Tensor forward(const at::Tensor& x) = 0;
};

/// The model's `forward` gives logits, with the classes in the last dimension.
std::shared_ptr<Layer> make_model(const Options& options, at::Device device);

}  // namespace workload
