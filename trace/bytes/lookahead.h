#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "trace/bytes/byte_stream.h"

namespace stepscope {

/// A stream whose next bytes can be seen before they are taken.
class Lookahead final : public ByteStream {
 public:
  explicit Lookahead(std::unique_ptr<ByteStream> source) : source_(std::move(source)) {}

  /// At least `size` bytes, unless the stream ends first. Valid until the next `peek`.
  std::string_view peek(std::size_t size);
  void skip(std::size_t size) { taken_ += size; }
  std::size_t read(char* out, std::size_t size) override;

 private:
  std::unique_ptr<ByteStream> source_;
  std::string buffer_;
  std::size_t taken_ = 0;
  std::size_t refill_bytes_ = std::size_t{4} << 10;  ///< grows, as most files are only sniffed
};

}  // namespace stepscope
