#pragma once

#include <vector>

#include "analyzer/graph.h"

namespace stepscope {

/// A graph whose nodes and edges come in any order.
class GraphDraft {
 public:
  std::uint32_t add(const Node& node);
  void link(std::uint32_t target, Edge edge) { links_.emplace_back(target, edge); }

  struct Ordered {
    Graph graph;
    std::vector<std::uint32_t> position;  ///< of each node of the draft
    std::int64_t broken_cycles = 0;       ///< edges that had to be dropped
  };
  /// Orders the nodes by their recorded ends, except that each follows all that it depends on.
  [[nodiscard]] Ordered order() const;

 private:
  std::vector<Node> nodes_;
  std::vector<std::pair<std::uint32_t, Edge>> links_;
};

}  // namespace stepscope
