#include "trace/string_pool.h"

namespace stepscope {

StringId StringPool::intern(std::string_view text) {
  if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
  const StringId id(strings_.size());
  ids_.emplace(strings_.emplace_back(text), id);
  return id;
}

}  // namespace stepscope
