// Prints the CPU time of one NVTX range, and of one reading of the clock, in nanoseconds.
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <vector>

namespace {

/// Each round is long enough to fill several chunks of the file.
double median_ns(const auto& work) {
  constexpr int kRounds = 15;
  constexpr int kCalls = 200'000;
  std::vector<double> costs;
  for (int round = 0; round < kRounds; ++round) {
    const std::clock_t start = std::clock();
    for (int i = 0; i < kCalls; ++i) work();
    costs.push_back(1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kCalls);
  }
  std::ranges::sort(costs);
  return costs[kRounds / 2];
}

}  // namespace

int main() {
  nvtxRangePushA("step");
  const double range_ns = median_ns([] {
    nvtxRangePushA("attention");
    nvtxRangePop();
  });
  nvtxRangePop();
  std::printf("%.1f %.1f\n", range_ns, median_ns([] { return std::chrono::steady_clock::now(); }));
}
