#pragma once

#include <optional>
#include <string_view>

#include "trace/repairs.h"
#include "trace/string_pool.h"
#include "trace/text_memo.h"

namespace stepscope {

/// Interns JSON strings as they were written, and counts each use of one that needed repair.
class RawStrings {
 public:
  RawStrings(StringPool& pool, Repairs& repairs) : pool_(pool), repairs_(repairs) {}

  StringId intern(std::string_view raw);

 private:
  struct Entry {
    StringId id;
    std::optional<Repair> repair;
  };

  StringPool& pool_;
  Repairs& repairs_;
  TextMemo<Entry> entries_;
};

}  // namespace stepscope
