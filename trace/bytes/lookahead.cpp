#include "trace/bytes/lookahead.h"

#include <algorithm>

namespace stepscope {

std::string_view Lookahead::peek(std::size_t size) {
  constexpr std::size_t kMaxRefillBytes = std::size_t{64} << 10;
  if (buffer_.size() - taken_ < size) {
    buffer_.erase(0, taken_);
    taken_ = 0;
    const std::size_t kept = buffer_.size();
    const std::size_t wanted = std::max(size, refill_bytes_);
    buffer_.resize(kept + wanted);
    buffer_.resize(kept + source_->read(buffer_.data() + kept, wanted));
    refill_bytes_ = std::min(refill_bytes_ * 4, kMaxRefillBytes);
  }
  return std::string_view(buffer_).substr(taken_);
}

std::size_t Lookahead::read(char* out, std::size_t size) {
  const std::size_t buffered = buffer_.copy(out, size, taken_);
  taken_ += buffered;
  return buffered == size ? size : buffered + source_->read(out + buffered, size - buffered);
}

}  // namespace stepscope
