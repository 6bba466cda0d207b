#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analyzer/bandwidth.h"
#include "analyzer/job/stages.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

struct GroupTotals {
  std::vector<Nanos> transfers_ns;
  Nanos total_ns = 0;
  Nanos exposed_ns = 0;
  Nanos wait_ns = 0;
  std::int64_t matched = 0;
  std::int64_t fully_matched = 0;
  std::int64_t rank_steps = 0;
  const RankAnalysis* last_rank = nullptr;
};

/// Operation, on the host, bytes, type and group size.
using GroupKey = std::tuple<CollectiveOp, bool, std::optional<std::int64_t>, std::string_view, int>;

CollectiveGroup summarise_group(const GroupKey& key, GroupTotals totals) {
  const auto count = std::ssize(totals.transfers_ns);
  CollectiveGroup group{.op = std::get<0>(key),
                        .on_host = std::get<1>(key),
                        .bytes = std::get<2>(key),
                        .dtype = std::string(std::get<3>(key)),
                        .group_size = std::get<4>(key),
                        .per_step = share(count, totals.rank_steps),
                        .mean_ns = totals.total_ns / count,
                        .mean_exposed_ns = totals.exposed_ns / count,
                        .net_of_waiting = totals.fully_matched * 2 > count};
  if (totals.matched > 0) group.mean_wait_ns = totals.wait_ns / totals.matched;
  const Nanos transfer_ns = median(std::move(totals.transfers_ns));
  if (group.bytes && transfer_ns > 0) {
    group.algorithm_bytes_per_s = share(*group.bytes, transfer_ns) * kSecond;
    if (group.group_size > 1) {
      group.bus_bytes_per_s = *group.algorithm_bytes_per_s * bus_factor(group.op, group.group_size);
    }
  }
  return group;
}

}  // namespace

void group_collectives(Analysis& analysis) {
  std::map<GroupKey, GroupTotals> groups;
  for (const RankAnalysis& rank : analysis.ranks) {
    for (const Collective& collective : rank.collectives) {
      if (!rank.is_counted(collective.step)) continue;
      const int members = collective.match == kNoIndex
                              ? 0
                              : static_cast<int>(analysis.matches[collective.match].members.size());
      const bool all_present = members == analysis.world_size;
      const int size = collective.group_size == 0 && all_present ? members : collective.group_size;
      GroupTotals& totals =
          groups[{collective.op, collective.on_host, collective.bytes, collective.dtype, size}];
      totals.transfers_ns.push_back(collective.time.length_ns() - collective.wait_ns);
      totals.total_ns += collective.time.length_ns();
      totals.exposed_ns += collective.exposed_ns;
      totals.wait_ns += collective.wait_ns;
      totals.matched += members > 0 ? 1 : 0;
      const bool pair =
          collective.op == CollectiveOp::Send || collective.op == CollectiveOp::Receive;
      totals.fully_matched += members > 0 && (members == size || pair) ? 1 : 0;
      if (std::exchange(totals.last_rank, &rank) != &rank) totals.rank_steps += rank.counted_steps;
    }
  }
  for (auto& [key, totals] : groups) {
    analysis.collective_groups.push_back(summarise_group(key, std::move(totals)));
  }
  std::ranges::stable_sort(analysis.collective_groups, std::greater(),
                           [](const CollectiveGroup& group) {
                             return group.per_step * static_cast<double>(group.mean_ns);
                           });
}

}  // namespace stepscope
