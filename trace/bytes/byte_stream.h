#pragma once

#include <cstddef>

namespace stepscope {

class ByteStream {
 public:
  ByteStream() = default;
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  /// Fills `out`, and gives fewer than `size` bytes only at the end. Throws `UserError`.
  virtual std::size_t read(char* out, std::size_t size) = 0;
};

}  // namespace stepscope
