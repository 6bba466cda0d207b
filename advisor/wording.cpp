#include "advisor/wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "advisor/format.h"
#include "analyzer/gpu_peaks.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// The part of a typical step in which the GPU runs anything.
Nanos typical_busy_ns(const Analysis& analysis) {
  const Breakdown& typical = analysis.typical;
  const bool over_gloo = std::ranges::all_of(analysis.collective_groups, &CollectiveGroup::on_host);
  return typical[Cause::Compute] + typical[Cause::MemoryCopy] +
         (over_gloo ? 0 : typical[Cause::Communication] + typical[Cause::PeerWait]);
}

}  // namespace

std::vector<std::string> describe_job(const Analysis& analysis) {
  std::vector<std::string> parts{analysis.name};
  if (analysis.ranks.empty()) return {analysis.name, "NCCL log"};
  const auto recorded = std::ssize(analysis.ranks);
  parts.push_back((recorded < analysis.world_size ? fmt::format("{} of ", recorded) : "") +
                  format_count(analysis.world_size, "rank"));
  if (const GpuInfo* gpu = busiest_gpu(analysis.ranks.front());
      gpu != nullptr && !gpu->name.empty()) {
    parts.push_back(gpu->name);
  }
  if (!analysis.has_gpu()) parts.emplace_back("no GPU");
  if (analysis.has_steps) {
    parts.push_back(format_count(std::ssize(analysis.steps), "step"));
    parts.push_back(fmt::format("{} a step{}", format_duration(analysis.step_ns),
                                analysis.basis == Basis::Mean ? " on average" : ""));
  } else {
    parts.push_back(fmt::format("no steps · {}", format_duration(analysis.step_ns)));
  }
  if (analysis.has_gpu()) {
    parts.push_back("GPU busy " +
                    format_percent(share(typical_busy_ns(analysis), analysis.typical.total_ns())));
  }
  return parts;
}

std::vector<RuleNote> merge_rule_notes(const std::vector<RuleNote>& notes) {
  std::vector<RuleNote> merged;
  for (const RuleNote& note : notes) {
    const auto same = std::ranges::find(merged, note.reason, &RuleNote::reason);
    if (same == merged.end()) {
      merged.push_back(note);
    } else {
      same->rule += ", " + note.rule;
    }
  }
  return merged;
}

std::string join_with_dots(const std::vector<std::string>& parts) {
  std::string line;
  for (const std::string& part : parts) line += (line.empty() ? "" : " · ") + part;
  return line;
}

}  // namespace stepscope
