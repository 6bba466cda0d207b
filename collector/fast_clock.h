#pragma once

#include "trace/recording/writer.h"

namespace stepscope::collector {

class FastClock {
 public:
  Nanos now_ns() { return recording::monotonic_ns(); }
};

}  // namespace stepscope::collector
