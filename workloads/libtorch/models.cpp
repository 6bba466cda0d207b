#include "workloads/libtorch/models.h"

#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>

namespace workload {
namespace {

namespace nn = torch::nn;

nn::Conv2dOptions conv3x3(int in, int out) { return nn::Conv2dOptions(in, out, 3).padding(1); }

nn::LayerNorm layer_norm(int width) { return nn::LayerNorm(nn::LayerNormOptions({width})); }

template <class Block>
class Blocks : public Layer {
 public:
  explicit Blocks(const Sizes& sizes) {
    for (int i = 0; i < sizes.layers; ++i) {
      blocks_.push_back(register_module(std::to_string(i), std::make_shared<Block>(sizes.width)));
    }
  }

  at::Tensor forward(const at::Tensor& x) override {
    at::Tensor result = x;
    for (const auto& block : blocks_) result = block->forward(result);
    return result;
  }

 private:
  std::vector<std::shared_ptr<Block>> blocks_;
};

class ConvBlock : public Layer {
 public:
  explicit ConvBlock(int width)
      : first_(register_module("first", nn::Conv2d(conv3x3(width, width).bias(false)))),
        second_(register_module("second", nn::Conv2d(conv3x3(width, width).bias(false)))) {}

  at::Tensor forward(const at::Tensor& x) override { return x + second_(at::silu(first_(x))); }

 private:
  nn::Conv2d first_;
  nn::Conv2d second_;
};

class Cnn : public Layer {
 public:
  explicit Cnn(const Sizes& sizes)
      : stem_(register_module("stem", nn::Conv2d(conv3x3(3, sizes.width).stride(2)))),
        blocks_(register_module("blocks", std::make_shared<Blocks<ConvBlock>>(sizes))),
        norm_(register_module("norm", layer_norm(sizes.width))),
        head_(register_module("head", nn::Linear(sizes.width, kClasses))) {}

  at::Tensor forward(const at::Tensor& x) override {
    const at::Tensor features = blocks_->forward(at::silu(stem_(x.contiguous(kLayout))));
    return head_(norm_(at::adaptive_avg_pool2d(features, {1, 1}).flatten(1)));
  }

  /// Tensor cores work on channels-last tensors.
  static constexpr at::MemoryFormat kLayout = at::MemoryFormat::ChannelsLast;

 private:
  nn::Conv2d stem_;
  std::shared_ptr<Layer> blocks_;
  nn::LayerNorm norm_;
  nn::Linear head_;
};

class TransformerBlock : public Layer {
 public:
  explicit TransformerBlock(int width)
      : heads_(std::max(4, width / 64)),
        attention_norm_(register_module("attention_norm", layer_norm(width))),
        project_in_(register_module("project_in",
                                    nn::Linear(nn::LinearOptions(width, 3 * width).bias(false)))),
        project_out_(register_module("project_out", nn::Linear(width, width))),
        mlp_norm_(register_module("mlp_norm", layer_norm(width))),
        expand_(register_module("expand", nn::Linear(width, 4 * width))),
        contract_(register_module("contract", nn::Linear(4 * width, width))) {}

  at::Tensor forward(const at::Tensor& x) override {
    const at::Tensor attended = x + project_out_(attend(attention_norm_(x)));
    return attended + contract_(at::gelu(expand_(mlp_norm_(attended))));
  }

 private:
  at::Tensor attend(const at::Tensor& x) {
    const auto qkv =
        project_in_(x).unflatten(-1, {3, heads_, -1}).permute({2, 0, 3, 1, 4}).unbind();
    const at::Tensor by_head = at::scaled_dot_product_attention(
        qkv[0], qkv[1], qkv[2], /*attn_mask=*/{}, /*dropout_p=*/0, /*is_causal=*/true);
    return by_head.transpose(1, 2).flatten(2);
  }

  int heads_;
  nn::LayerNorm attention_norm_;
  nn::Linear project_in_;
  nn::Linear project_out_;
  nn::LayerNorm mlp_norm_;
  nn::Linear expand_;
  nn::Linear contract_;
};

class Transformer : public Layer {
 public:
  explicit Transformer(const Sizes& sizes)
      : positions_(register_parameter("positions", 0.02 * at::randn({sizes.extent, sizes.width}))),
        tokens_(register_module("tokens", nn::Embedding(kVocabulary, sizes.width))),
        blocks_(register_module("blocks", std::make_shared<Blocks<TransformerBlock>>(sizes))),
        norm_(register_module("norm", layer_norm(sizes.width))),
        head_(register_module("head", nn::Linear(sizes.width, kVocabulary))) {}

  at::Tensor forward(const at::Tensor& x) override {
    return head_(norm_(blocks_->forward(tokens_(x) + positions_)));
  }

 private:
  at::Tensor positions_;
  nn::Embedding tokens_;
  std::shared_ptr<Layer> blocks_;
  nn::LayerNorm norm_;
  nn::Linear head_;
};

}  // namespace

std::shared_ptr<Layer> make_model(const Options& options, at::Device device) {
  at::manual_seed(options.seed);
  std::shared_ptr<Layer> model;
  if (options.transformer) {
    model = std::make_shared<Transformer>(options.sizes);
  } else {
    model = std::make_shared<Cnn>(options.sizes);
  }
  model->to(device);
  for (const at::Tensor& parameter : model->parameters()) {
    if (parameter.dim() == 4) parameter.set_data(parameter.detach().contiguous(Cnn::kLayout));
  }
  return model;
}

}  // namespace workload
