#include "workloads/libtorch/loader.h"

#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>

#include <chrono>
#include <ctime>

namespace workload {
namespace {

constexpr int kBatchesAheadPerWorker = 2;

double thread_cpu_ms() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/// Stands for decoding and augmentation: on a busy core it takes longer, as they would.
void compute_for(double cpu_ms) {
  const double end_ms = thread_cpu_ms() + cpu_ms;
  for (volatile double sink = 1; thread_cpu_ms() < end_ms;) {
    for (int i = 0; i < 10'000; ++i) sink = sink * 0.5 + i;
  }
}

/// The sample at a position in the job's stream. Each epoch visits all samples, in its own order.
std::int64_t sample_at(std::int64_t position) {
  const std::int64_t epoch = position / kDistinctSamples;
  return (position % kDistinctSamples * (2 * epoch + 1) + epoch) % kDistinctSamples;
}

at::Tensor gather_rows(const at::Tensor& source, const at::Tensor& rows, bool pinned) {
  std::vector<std::int64_t> shape = source.sizes().vec();
  shape.front() = rows.numel();
  at::Tensor batch = at::empty(shape, source.options().pinned_memory(pinned));
  return at::index_select_out(batch, source, 0, rows);
}

}  // namespace

Loader::Loader(const Options& options, const World& world)
    : options_(options), world_(world), samples_(generate_samples(options)) {
  for (int i = 0; i < options.workers; ++i) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
  for (int i = 0; i < options.workers * kBatchesAheadPerWorker; ++i) request();
}

Samples Loader::next() {
  if (workers_.empty()) return prepare(next_batch_++);
  Samples batch = requested_.front().get();
  requested_.pop_front();
  request();
  return batch;
}

Samples Loader::prepare(std::int64_t batch) const {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(options_.load_ms));
  compute_for(options_.load_cpu_ms);

  const int size = options_.sizes.batch;
  const at::Tensor rows = at::empty({size}, at::kLong);
  auto* row = rows.data_ptr<std::int64_t>();
  for (int i = 0; i < size; ++i) row[i] = sample_at((batch * size + i) * world_.size + world_.rank);

  // Or pinning from a worker would open a context on GPU 0 in every rank.
  const c10::DeviceGuard own_device(world_.device);
  const bool pinned = options_.pin_memory && options_.cuda;
  return {gather_rows(samples_.inputs, rows, pinned), gather_rows(samples_.targets, rows, pinned)};
}

void Loader::request() {
  std::packaged_task<Samples()> task([this, batch = next_batch_++] { return prepare(batch); });
  requested_.push_back(task.get_future());
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  task_added_.notify_one();
}

void Loader::work(const std::stop_token& stop) {
  at::init_num_threads();  // a new thread would otherwise start an OpenMP team of its own
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!task_added_.wait(lock, stop, [this] { return !tasks_.empty(); })) return;
    std::packaged_task<Samples()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace workload
