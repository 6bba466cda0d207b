// An endless stream of this rank's batches, prepared ahead by worker threads.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "workloads/libtorch/options.h"
#include "workloads/libtorch/samples.h"
#include "workloads/libtorch/world.h"

namespace workload {

/// The batches and their order do not depend on the number of workers. Together, the ranks'
/// batches hold what one process would read with a batch as large as all of them.
class Loader {
 public:
  /// Both arguments must outlive the loader.
  Loader(const Options& options, const World& world);

  /// Waits for the next batch, which is on the CPU. Rethrows what its preparation threw.
  Samples next();

 private:
  [[nodiscard]] Samples prepare(std::int64_t batch) const;
  void request();
  void work(const std::stop_token& stop);

  const Options& options_;
  const World& world_;
  Samples samples_;
  std::int64_t next_batch_ = 0;
  std::deque<std::future<Samples>> requested_;

  std::mutex mutex_;
  std::condition_variable_any task_added_;
  std::deque<std::packaged_task<Samples()>> tasks_;  ///< guarded by `mutex_`
  std::vector<std::jthread> workers_;                ///< last, so that they stop first
};

}  // namespace workload
