#include "analyzer/replay/scenario.h"

namespace stepscope {

Scenario::Scenario(const Analysis& analysis) : analysis_(&analysis) {
  states_.reserve(analysis.ranks.size());
  for (const RankAnalysis& rank : analysis.ranks) {
    std::vector<NodeState>& states = states_.emplace_back(rank.graph.nodes.size());
    for (std::size_t n = 0; n < states.size(); ++n) {
      states[n].duration_ns = rank.graph.nodes[n].duration_ns;
    }
    for (const Collective& collective : rank.collectives) {
      NodeState& transfer = states[collective.transfer_node];
      transfer.duration_ns = std::max<Nanos>(0, transfer.duration_ns - collective.wait_ns);
    }
  }
  // A broadcast's root or a sender may be done before the last peer arrives.
  for (const Match& match : analysis.matches) {
    const RankItem last = match.last_to_arrive;
    const Nanos last_arrival_ns = analysis.ranks[last.rank].collectives[last.item].time.start_ns +
                                  analysis.clock_offsets_ns[last.rank];
    for (const RankItem member : match.members) {
      const Collective& collective = analysis.ranks[member.rank].collectives[member.item];
      const Nanos start_ns = collective.time.start_ns + analysis.clock_offsets_ns[member.rank];
      states_[member.rank][collective.transfer_node].released =
          collective.wait_ns == 0 && start_ns < last_arrival_ns;
    }
  }
}

}  // namespace stepscope
