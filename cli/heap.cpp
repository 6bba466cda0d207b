#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace stepscope::cli {

void prepare_heap_for_traces() {
#ifdef __GLIBC__
  constexpr int kHeapBytes = 48 << 20;
  // Larger blocks get mappings of their own, so that a huge trace's are returned when freed.
  constexpr int kLargestBlockBytes = 8 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestBlockBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kHeapBytes);
  mallopt(M_TOP_PAD, kHeapBytes);
  const auto page_bytes = static_cast<std::uintptr_t>(getpagesize());
  const auto first = reinterpret_cast<std::uintptr_t>(sbrk(0)) / page_bytes * page_bytes;
  void* volatile block = std::malloc(kLargestBlockBytes / 2);  // Makes the heap grow.
  madvise(reinterpret_cast<void*>(first), reinterpret_cast<std::uintptr_t>(sbrk(0)) - first,
          MADV_HUGEPAGE);
  std::free(block);
#endif
}

}  // namespace stepscope::cli
