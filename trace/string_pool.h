#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "trace/ids.h"

namespace stepscope {

/// Interned strings. Ids are dense, so per-name facts can be kept in a vector. Views stay valid
/// for the life of the pool, also across moves.
class StringPool {
 public:
  StringPool() = default;
  StringPool(const StringPool&) = delete;
  StringPool& operator=(const StringPool&) = delete;
  StringPool(StringPool&&) = default;
  StringPool& operator=(StringPool&&) = default;
  ~StringPool() = default;

  StringId intern(std::string_view text);
  /// The empty string for an id that is not valid.
  [[nodiscard]] std::string_view operator[](StringId id) const {
    return id.valid() ? std::string_view(strings_[id.value]) : std::string_view();
  }
  [[nodiscard]] std::size_t size() const { return strings_.size(); }

 private:
  std::deque<std::string> strings_;
  std::unordered_map<std::string_view, StringId> ids_;
};

}  // namespace stepscope
