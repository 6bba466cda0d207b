#include "analyzer/rank_analysis.h"

namespace stepscope {

std::string_view to_string(StepSource source) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"none", "marks", "optimizer", "loader", "named_range"});
  return kNames.at(static_cast<std::size_t>(source));
}

std::string_view to_string(SyncKind kind) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"read", "upload", "explicit", "free"});
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace stepscope
