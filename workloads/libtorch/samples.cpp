#include "workloads/libtorch/samples.h"

#include <ATen/CPUGeneratorImpl.h>

#include "workloads/libtorch/models.h"

namespace workload {
namespace {

/// Each class is a 2 x 2 texture, tiled over the image and buried in noise.
Samples generate_images(int side, const at::Generator& random) {
  const at::Tensor textures = at::randn({kClasses, 3, 2, 2}, random);
  const at::Tensor labels = at::randint(kClasses, {kDistinctSamples}, random, at::kLong);
  const at::Tensor patterns = textures.repeat({1, 1, side / 2, side / 2});
  const at::Tensor noise = at::randn({kDistinctSamples, 3, side, side}, random);
  return {noise.add_(patterns.index_select(0, labels), 0.5), labels};
}

/// Each token has a fixed successor, which follows it nine times in ten.
Samples generate_sequences(int length, const at::Generator& random) {
  const at::Tensor successor = at::randperm(kVocabulary, random, at::kLong);
  const at::Tensor tokens =
      at::randint(kVocabulary, {length + 1, kDistinctSamples}, random, at::kLong);
  const at::Tensor follows = at::rand(tokens.sizes(), random) < 0.9;
  for (int i = 1; i <= length; ++i) {
    tokens[i].copy_(at::where(follows[i], successor.index_select(0, tokens[i - 1]), tokens[i]));
  }
  return {tokens.narrow(0, 0, length).t().contiguous(),
          tokens.narrow(0, 1, length).t().contiguous()};
}

}  // namespace

Samples generate_samples(const Options& options) {
  const at::Generator random = at::detail::createCPUGenerator(options.seed);
  return options.transformer ? generate_sequences(options.sizes.extent, random)
                             : generate_images(options.sizes.extent, random);
}

}  // namespace workload
