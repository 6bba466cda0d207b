#include "trace/recording/rank_parts.h"

namespace stepscope::recording {

void RankParts::warn(std::string sentence) {
  constexpr std::size_t kMaxWarnings = 100;
  std::vector<std::string>& warnings = trace.warnings;
  if (warnings.size() < kMaxWarnings && std::ranges::find(warnings, sentence) == warnings.end()) {
    warnings.push_back(std::move(sentence));
  }
}

}  // namespace stepscope::recording
