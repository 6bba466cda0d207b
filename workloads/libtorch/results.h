// What the job tells its user: the loss as it goes, the throughput, and the final weights.
#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "workloads/libtorch/options.h"
#include "workloads/libtorch/world.h"

namespace workload {

/// Reading a loss makes the host wait for the device, so it is read only now and then.
class Progress {
 public:
  /// Both arguments must outlive it.
  Progress(const Options& options, const World& world);

  /// Steps count from 1.
  void after_step(int step, const at::Tensor& loss);

  /// Every rank must call it, with its last step's loss.
  void finish(const at::Tensor& loss) const;

 private:
  const Options& options_;
  const World& world_;
  at::Tensor loss_sum_;
  int untimed_steps_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Made before training, so that a path that cannot be used costs no time. Never overwrites.
class WeightsFile {
 public:
  WeightsFile(const std::string& folder, int rank);

  /// All parameters in their order, as raw float32.
  void write(const std::vector<at::Tensor>& parameters);

 private:
  [[noreturn]] void fail(const char* action, const std::string& reason) const;

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, &std::fclose};
};

}  // namespace workload
