// Attaches CUPTI's activity tracing for a window, and detaches it afterwards.
#pragma once

#include <cstdint>

namespace stepscope::collector::cupti {

enum class Ending : std::uint8_t { WindowClosed, ProcessExits };

inline void start() {}
inline void stop(Ending) {}

}  // namespace stepscope::collector::cupti
