#include "trace/recording/rank_parts.h"

namespace stepscope::recording {

void add_companion_files(const std::filesystem::path&, const LoadOptions&, RankParts&) {}

}  // namespace stepscope::recording
