#pragma once

#include <nvtx3/nvToolsExt.h>

namespace workload {

/// Names its scope for profilers. With none attached it does nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name) { nvtxRangePushA(name); }
  ~NvtxRange() { nvtxRangePop(); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace workload
