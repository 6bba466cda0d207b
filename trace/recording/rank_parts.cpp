#include "trace/recording/rank_parts.h"

namespace stepscope::recording {

ThreadId RankParts::thread_id(std::int64_t pid, std::int64_t tid) {
  const auto [entry, added] = thread_ids_.try_emplace({pid, tid}, trace.threads.size());
  if (added) trace.threads.push_back({.pid = pid, .tid = tid});
  return entry->second;
}

StreamId RankParts::stream_id(int device, std::int64_t stream) {
  const auto [entry, added] = stream_ids_.try_emplace({device, stream}, trace.streams.size());
  if (added) trace.streams.push_back({.device = device, .id = stream});
  return entry->second;
}

void RankParts::warn(std::string sentence) {
  constexpr std::size_t kMaxWarnings = 100;
  std::vector<std::string>& warnings = trace.warnings;
  if (warnings.size() < kMaxWarnings && std::ranges::find(warnings, sentence) == warnings.end()) {
    warnings.push_back(std::move(sentence));
  }
}

}  // namespace stepscope::recording
