#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace stepscope {

/// Compresses text piece by piece into one gzip member.
class GzipWriter {
 public:
  explicit GzipWriter(std::function<void(std::string_view)> write);
  ~GzipWriter();

  /// Each piece must be under 4 GiB.
  void add(std::string_view piece) { compress(piece, false); }
  void finish() { compress({}, true); }

 private:
  struct State;
  void compress(std::string_view piece, bool last);

  std::function<void(std::string_view)> write_;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope
