#pragma once

namespace stepscope::cli {

/// Puts the start of the main thread's heap on huge pages, and keeps freed memory for reuse. Page
/// faults otherwise take a fifth of the time on a trace of ordinary size. Call it before any thread
/// starts; where the system declines, nothing changes.
void prepare_heap_for_traces();

}  // namespace stepscope::cli
