// libFuzzer's entry point. STEPSCOPE_FUZZ_TARGET names the target; tests/fuzz/run sets it.
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const kName = std::getenv("STEPSCOPE_FUZZ_TARGET");
  static const auto kTarget = stepscope::fuzz::targets().at(kName != nullptr ? kName : "file");
  kTarget({reinterpret_cast<const char*>(data), size});
  return 0;
}
