#include "analyzer/bandwidth.h"

namespace stepscope {

double bus_factor(CollectiveOp op, int group_size) {
  const double others = static_cast<double>(group_size - 1) / group_size;
  switch (op) {
    case CollectiveOp::AllReduce:
      return 2 * others;
    case CollectiveOp::AllGather:
    case CollectiveOp::ReduceScatter:
    case CollectiveOp::AllToAll:
    case CollectiveOp::Gather:
    case CollectiveOp::Scatter:
      return others;
    default:
      return 1;
  }
}

}  // namespace stepscope
