// The buffers that CUPTI fills. Its threads call in here, and no lock of ours is held meanwhile.
#pragma once

#include "collector/cupti/decode.h"

namespace stepscope::collector::cupti {

/// `decoding` must live as long as the process.
CUptiResult register_buffers(const Decoding& decoding);

/// Whether CUPTI holds more memory than it may. Refusing it a buffer can crash it before CUDA 12.9,
/// so it gets small ones until the caller has switched tracing off.
bool buffers_exceed_limit();

/// Writes a loss for the records that CUPTI dropped since the last call.
void count_dropped_records(const Library& library, CUcontext context, std::uint32_t stream);

}  // namespace stepscope::collector::cupti
