#include "analyzer/rank/graph_draft.h"

#include <algorithm>
#include <numeric>

namespace stepscope {

std::uint32_t GraphDraft::add(const Node& node) {
  nodes_.push_back(node);
  return static_cast<std::uint32_t>(nodes_.size() - 1);
}

GraphDraft::Ordered GraphDraft::order() const {
  const std::size_t count = nodes_.size();
  std::vector<std::uint32_t> first_edge(count + 1);
  for (const auto& link : links_) ++first_edge[link.first + 1];
  std::partial_sum(first_edge.begin(), first_edge.end(), first_edge.begin());
  std::vector<std::uint32_t> cursor = first_edge;
  std::vector<Edge> edges(links_.size());
  for (const auto& link : links_) edges[cursor[link.first]++] = link.second;

  std::vector<std::pair<Nanos, std::uint32_t>> by_end(count);
  for (std::uint32_t n = 0; n < count; ++n) by_end[n] = {nodes_[n].recorded_end_ns, n};
  std::ranges::stable_sort(by_end, {}, &std::pair<Nanos, std::uint32_t>::first);

  Ordered ordered{.position = std::vector<std::uint32_t>(count, kNoIndex)};
  Graph& graph = ordered.graph;
  graph.nodes.reserve(count);
  graph.edges.reserve(edges.size());
  const auto place = [&](std::uint32_t node) {
    for (std::uint32_t e = first_edge[node]; e < first_edge[node + 1]; ++e) {
      const std::uint32_t source = ordered.position[edges[e].source];
      // A source that is not placed yet is further down the stack: this edge closes a cycle.
      if (source == kNoIndex) {
        ++ordered.broken_cycles;
      } else {
        graph.edges.push_back({source, edges[e].kind, edges[e].latency_ns});
      }
    }
    ordered.position[node] = static_cast<std::uint32_t>(graph.nodes.size());
    graph.nodes.emplace_back(nodes_[node]).edges_end =
        static_cast<std::uint32_t>(graph.edges.size());
  };

  cursor = first_edge;
  std::vector<bool> reached(count);
  std::vector<std::uint32_t> stack;
  const auto reach = [&](std::uint32_t node) {
    if (!reached[node]) stack.push_back(node);
    reached[node] = true;
  };
  for (const auto& root : by_end) {
    reach(root.second);
    while (!stack.empty()) {
      const std::uint32_t node = stack.back();
      if (cursor[node] < first_edge[node + 1]) {
        reach(edges[cursor[node]++].source);
      } else {
        place(node);
        stack.pop_back();
      }
    }
  }
  return ordered;
}

}  // namespace stepscope
