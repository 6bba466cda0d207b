// The job's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace workload {

/// The flags or the environment ask for something that cannot be done.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Those that give steps of some tens of milliseconds on the device.
struct Sizes {
  int batch = 0;  ///< samples for each rank and micro-batch
  int width = 0;
  int layers = 0;
  int extent = 0;  ///< an image's side, or a sequence's length
};

struct Options {
  bool transformer = false;
  bool cuda = false;
  Sizes sizes;
  int steps = 60;
  std::uint32_t seed = 0;
  std::string weights_folder;  ///< empty if the weights are not wanted

  int workers = 2;
  double load_ms = 0;
  double load_cpu_ms = 0;
  bool pin_memory = false;

  std::string amp = "off";  ///< or "on", "bf16", "fp16"
  double bucket_mb = 25;
  int accumulate = 1;
  bool no_sync = false;
  int sync_every = 30;
};

/// Empty after printing the help. Throws `UsageError`.
std::optional<Options> parse_options(int argc, char** argv, bool has_gpu);

}  // namespace workload
