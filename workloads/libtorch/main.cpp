// Data-parallel training with LibTorch, marked for profilers with NVTX ranges.

#include <ATen/Parallel.h>
#include <c10/cuda/CUDAFunctions.h>

#include <cstdio>
#include <optional>

#include "workloads/libtorch/nvtx_range.h"
#include "workloads/libtorch/results.h"
#include "workloads/libtorch/trainer.h"

namespace workload {
namespace {

void train(Layer& model, const Options& options, const World& world) {
  Trainer trainer(model, options, world);
  Progress progress(options, world);
  at::Tensor loss;
  for (int step = 1; step <= options.steps; ++step) {
    const NvtxRange range("step");
    loss = trainer.step();
    progress.after_step(step, loss);
  }
  progress.finish(loss);
}

void run(const Options& options) {
  at::set_num_threads(1);  // the node's ranks and workers share its cores
  at::globalContext().setBenchmarkCuDNN(true);
  if (options.cuda) at::globalContext().setFloat32MatmulPrecision("high");

  const World world = join_world(options);
  std::optional<WeightsFile> weights;
  if (!options.weights_folder.empty()) weights.emplace(options.weights_folder, world.rank);
  const std::shared_ptr<Layer> model = make_model(options, world.device);
  train(*model, options, world);
  if (weights) weights->write(model->parameters());
  if (world.group) world.group->shutdown();
}

int report_error(const char* message, int exit_code) {
  std::fprintf(stderr, "stepscope-workload: error: %s\n", message);
  return exit_code;
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  try {
    const auto options = workload::parse_options(argc, argv, c10::cuda::device_count() > 0);
    if (options) workload::run(*options);
    return 0;
  } catch (const workload::UsageError& error) {
    return workload::report_error(error.what(), 2);
  } catch (const c10::Error& error) {
    return workload::report_error(error.what_without_backtrace(), 1);
  } catch (const std::exception& error) {
    return workload::report_error(error.what(), 1);
  }
}
