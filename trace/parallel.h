#pragma once

#include <cstddef>
#include <functional>

namespace stepscope {

/// The cores that this process may run on; at least 1.
unsigned available_threads();

/// Calls `work(i)` for each i below `count`, on up to `threads` threads, the caller's among them.
/// After an exception no further call starts, and the one with the lowest i is thrown again.
void parallel_for(std::size_t count, unsigned threads,
                  const std::function<void(std::size_t)>& work);

}  // namespace stepscope
