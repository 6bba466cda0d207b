#include "advisor/evidence/launch_cost.h"

#include <algorithm>

#include "analyzer/replay/simulate.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

bool is_launch_among(const Node& node, Launches launches) {
  if (node.kind != NodeKind::Host || node.activity != Activity::Running ||
      node.duration_ns > kMillisecond) {
    return false;
  }
  switch (launches) {
    case Launches::Forward:
      return node.phase == Phase::Forward;
    case Launches::Passes:
      return node.phase == Phase::Forward || node.phase == Phase::Backward;
    case Launches::Optimizer:
      return node.phase == Phase::Optimizer;
    case Launches::All:
      break;
  }
  return true;
}

}  // namespace

double unprofiled_share(const Analysis& analysis) {
  // A small transformer's step on a CPU grew by these factors under the PyTorch profiler.
  switch (analysis.ranks.front().info.host_inflation) {
    case RunInfo::HostInflation::Operators:
      return 1 / 1.4;
    case RunInfo::HostInflation::StacksOrShapes:
      return 1 / 2.1;
    case RunInfo::HostInflation::Negligible:
      break;
  }
  return 1;
}

Nanos planned_launch_ns(const Scenario& scenario, const RankAnalysis& rank, Launches launches) {
  const std::vector<NodeState>& states = scenario.states(&rank - scenario.analysis().ranks.data());
  Nanos total_ns = 0;
  for (std::size_t n = 0; n < states.size(); ++n) {
    const Node& node = rank.graph.nodes[n];
    if (is_launch_among(node, launches) && rank.is_counted(node.step)) {
      total_ns += states[n].duration_ns;
    }
  }
  return total_ns / rank.counted_steps;
}

void scale_launches(Scenario& scenario, Launches launches, double factor) {
  scenario.edit(NodeKind::Host, [=](const RankAnalysis&, const Node& node, NodeState& state) {
    if (is_launch_among(node, launches)) state.scale(factor);
  });
}

double credible_share_of_cut(const RuleContext& context, const RankAnalysis& rank,
                             Launches launches, double cut) {
  const double real = unprofiled_share(context.analysis);
  if (real == 1) return 1;
  Scenario unprofiled = context.scenario;
  scale_launches(unprofiled, Launches::All, real);
  const Nanos before_ns = predict_step_ns(unprofiled);
  scale_launches(unprofiled, launches, 1 - cut);
  const Nanos gain_ns = before_ns - predict_step_ns(unprofiled);
  // A step cannot gain more than the host time that is taken out of it.
  const auto launch_ns = static_cast<double>(planned_launch_ns(context.scenario, rank, launches));
  return std::clamp(share(gain_ns, cut * launch_ns), 0.0, real);
}

std::string_view profiler_discount_note(const Analysis& analysis) {
  return unprofiled_share(analysis) == 1 ? ""
                                         : " Host time that the PyTorch profiler is likely to have "
                                           "added is not counted as a gain.";
}

}  // namespace stepscope
