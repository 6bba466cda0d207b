#include "workloads/libtorch/results.h"

#include <cerrno>
#include <cstring>
#include <filesystem>

namespace workload {
namespace {

constexpr int kWarmUpSteps = 3;

}  // namespace

Progress::Progress(const Options& options, const World& world)
    : options_(options),
      world_(world),
      loss_sum_(at::zeros({}, world.device)),
      untimed_steps_(options.steps > kWarmUpSteps ? kWarmUpSteps : 0) {}

void Progress::after_step(int step, const at::Tensor& loss) {
  loss_sum_ += loss;
  if (options_.sync_every > 0 && step % options_.sync_every == 0) {
    const double mean = loss_sum_.item<double>() / options_.sync_every;
    loss_sum_.zero_();
    if (world_.rank == 0) {
      std::printf("step %d: loss %.4f\n", step, mean);
      std::fflush(stdout);
    }
  }
  if (step == untimed_steps_) {
    loss.item();  // the clock starts when the device has finished warming up
    start_ = std::chrono::steady_clock::now();
  }
}

void Progress::finish(const at::Tensor& loss) const {
  std::vector<at::Tensor> total{loss.clone()};
  if (world_.group) world_.group->allreduce(total)->wait();
  const double final_loss = total.front().item<double>() / world_.size;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  const double step_s = elapsed.count() / (options_.steps - untimed_steps_);
  const double samples = 1.0 * options_.sizes.batch * options_.accumulate * world_.size;
  if (world_.rank != 0) return;
  std::printf("%.1f samples/s, %.2f ms a step, final loss %.6f\n", samples / step_s, step_s * 1e3,
              final_loss);
}

WeightsFile::WeightsFile(const std::string& folder, int rank)
    : path_(folder + "/rank" + std::to_string(rank) + ".f32") {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("create", error.message());
  file_.reset(std::fopen(path_.c_str(), "wbx"));
  if (!file_) fail("create", std::strerror(errno));
}

void WeightsFile::write(const std::vector<at::Tensor>& parameters) {
  for (const at::Tensor& parameter : parameters) {
    const at::Tensor values = parameter.detach().cpu().contiguous();
    if (std::fwrite(values.data_ptr(), values.nbytes(), 1, file_.get()) != 1) {
      fail("write", std::strerror(errno));
    }
  }
  if (std::fflush(file_.get()) != 0) fail("write", std::strerror(errno));
}

void WeightsFile::fail(const char* action, const std::string& reason) const {
  throw UsageError(c10::str("--save-weights: cannot ", action, " ", path_, ": ", reason,
                            ". Choose another folder."));
}

}  // namespace workload
