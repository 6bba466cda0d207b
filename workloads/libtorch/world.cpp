#include "workloads/libtorch/world.h"

#include <c10/cuda/CUDAFunctions.h>

#include <charconv>
#include <cstdlib>
#include <string_view>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace workload {
namespace {

std::string launcher_text(const std::string& name, const char* fallback = nullptr) {
  if (const char* value = std::getenv(name.c_str())) return value;
  if (fallback != nullptr) return fallback;
  throw UsageError("RANK is set, but " + name +
                   " is not. Start the job with torchrun --no-python.");
}

int launcher_number(const std::string& name, const char* fallback = nullptr) {
  const std::string text = launcher_text(name, fallback);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || value < 0) {
    throw UsageError(name + "='" + text + "' is not a count. Start the job with torchrun.");
  }
  return value;
}

at::Device claim_gpu() {
  const int gpus = static_cast<unsigned char>(c10::cuda::device_count());
  const int local_ranks = launcher_number("LOCAL_WORLD_SIZE", "1");
  if (local_ranks > gpus) {
    throw UsageError(c10::str("NCCL needs a GPU for each of the ", local_ranks,
                              " ranks, and there are ", gpus, ". Use --nproc-per-node ", gpus,
                              ", or --device cpu."));
  }
  const auto index = static_cast<at::DeviceIndex>(launcher_number("LOCAL_RANK", "0"));
  c10::cuda::set_device(index);
  return {at::kCUDA, index};
}

c10::intrusive_ptr<c10d::Store> connect_store(const World& world) {
  // torchrun's agent usually hosts the store already, and keeps it when it restarts the ranks.
  const bool agent_hosts = launcher_text("TORCHELASTIC_USE_AGENT_STORE", "False") == "True";
  c10d::TCPStoreOptions settings;
  settings.port = static_cast<std::uint16_t>(launcher_number("MASTER_PORT"));
  settings.isServer = !agent_hosts && world.rank == 0;
  settings.numWorkers = world.size;
  return c10::make_intrusive<c10d::PrefixStore>(
      "workload/attempt_" + launcher_text("TORCHELASTIC_RESTART_COUNT", "0"),
      c10::make_intrusive<c10d::TCPStore>(launcher_text("MASTER_ADDR"), settings));
}

c10::intrusive_ptr<c10d::Backend> make_backend(const c10::intrusive_ptr<c10d::Store>& store,
                                               const World& world) {
  if (world.device.is_cuda()) {
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, world.rank, world.size);
  }
  return c10::make_intrusive<c10d::ProcessGroupGloo>(
      store, world.rank, world.size, c10d::ProcessGroupGloo::Options::create_default());
}

}  // namespace

World join_world(const Options& options) {
  World world;
  if (options.cuda) world.device = claim_gpu();
  if (std::getenv("RANK") == nullptr) return world;

  world.rank = launcher_number("RANK");
  world.size = launcher_number("WORLD_SIZE");
  if (world.rank >= world.size) throw UsageError("RANK must be less than WORLD_SIZE.");
  const auto store = connect_store(world);
  const auto type = options.cuda ? c10d::ProcessGroup::NCCL : c10d::ProcessGroup::GLOO;
  world.group = c10::make_intrusive<c10d::ProcessGroup>(store, world.rank, world.size);
  world.group->setDefaultBackend(type);
  world.group->setBackend(world.device.type(), type, make_backend(store, world));
  world.group->setGroupName("0");  // what PyTorch calls the default group
  return world;
}

}  // namespace workload
