// Attaches CUPTI's activity tracing for a window, and detaches it afterwards, since it slows every
// CUDA call for as long as it is attached.
#pragma once

#include <cstdint>

namespace stepscope::collector::cupti {

enum class Ending : std::uint8_t { WindowClosed, ProcessExits };

/// CUDA is initialising on this thread, so CUPTI may be called and CUDA may not.
void on_cuda_initializing();

/// Takes effect now, or else when the job first uses CUDA.
void start();
/// Waits for the GPU's work and its records, but only for a bounded time.
void stop(Ending ending);

/// Another profiler in the job takes CUPTI, or gives it back. It is never contested.
void yield_to_other_profiler(bool taken);

}  // namespace stepscope::collector::cupti
