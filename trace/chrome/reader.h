// Streams a file in the Chrome trace format through several threads, in constant memory.
//
// A thread reads a chunk, cuts it where an event seems to start, and scans it on the guess that the
// chunk before it was cut rightly too. Chunks are then delivered in order. Where the guess proves
// wrong, the chunk is scanned again with what the one before it left over, so no event is lost or
// made up at a cut. Reading, scanning and delivery overlap; only scanning runs on many cores.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "trace/bytes/byte_stream.h"
#include "trace/chrome/event.h"

namespace stepscope {

struct ChromeReadOptions {
  std::string file;  ///< for messages
  unsigned threads = 1;
  /// Small enough to stay in a core's cache between inflating and scanning.
  std::size_t chunk_bytes = std::size_t{256} << 10;
};

/// Calls `deliver` with each batch in the file's order, one at a time, on any of the threads, until
/// it returns false. Returns all that was repaired. Throws `UserError` beyond a limit.
Repairs read_chrome_trace(ByteStream& text, const ChromeReadOptions& options,
                          const std::function<bool(const ChromeBatch&)>& deliver);

}  // namespace stepscope
