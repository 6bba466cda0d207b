// Stragglers are the ranks that hardly wait while the others do. Arriving last is not enough: a
// rank may be late only because it waited for another, and several slow ranks take turns at it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analyzer/job/stages.h"
#include "analyzer/job/uneven_cores.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// Of the step. A job that loses less to a straggler is even.
constexpr double kLeastWaitShare = 0.02;

using RankSet = std::vector<std::uint32_t>;

Breakdown mean_breakdown(const RankAnalysis& rank) {
  Breakdown sum;
  for (const Step& step : rank.steps) {
    if (step.mark != StepMark::WarmUp) sum += step.breakdown;
  }
  return sum /= std::max<std::int64_t>(1, rank.counted_steps);
}

/// The waits in collectives to which a rank came last.
struct Blame {
  Nanos total_ns = 0;
  std::int64_t collectives = 0;
  Interval worst;
};

std::vector<Blame> assign_blame(const Analysis& analysis) {
  std::vector<Blame> blame(analysis.ranks.size());
  for (const Match& match : analysis.matches) {
    const RankAnalysis& late = analysis.ranks[match.last_to_arrive.rank];
    const Collective& arrival = late.collectives[match.last_to_arrive.item];
    if (!late.is_counted(arrival.step)) continue;
    Blame& culprit = blame[match.last_to_arrive.rank];
    ++culprit.collectives;
    for (const RankItem member : match.members) {
      const Collective& waiting = analysis.ranks[member.rank].collectives[member.item];
      const Nanos wait_ns = std::min(waiting.wait_ns, waiting.exposed_ns);
      culprit.total_ns += wait_ns;
      if (wait_ns > culprit.worst.length_ns())
        culprit.worst = {arrival.time.start_ns - wait_ns, arrival.time.start_ns};
    }
  }
  return blame;
}

struct WaitSplit {
  RankSet slow;
  RankSet peers;
  double excess_share = 0;  ///< of all waiting: what the peers wait beyond the slow ranks
};

/// Orders the ranks by their waiting, and parts them at the widest gap in the lower half.
WaitSplit split_by_waiting(const Analysis& analysis) {
  std::vector<std::pair<Nanos, std::uint32_t>> waits;
  for (std::uint32_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankAnalysis& rank = analysis.ranks[r];
    if (std::ranges::any_of(rank.collectives,
                            [](const Collective& one) { return one.match != kNoIndex; })) {
      waits.emplace_back(mean_breakdown(rank)[Cause::PeerWait], r);
    }
  }
  std::ranges::sort(waits);
  const auto gap_below = [&](std::size_t i) { return waits[i].first - waits[i - 1].first; };
  std::size_t slow = 1;
  for (std::size_t i = 2; i <= waits.size() / 2; ++i) {
    if (gap_below(i) > gap_below(slow)) slow = i;
  }
  WaitSplit split;
  Nanos slow_ns = 0;
  Nanos all_ns = 0;
  for (std::size_t i = 0; i < waits.size(); ++i) {
    (i < slow ? split.slow : split.peers).push_back(waits[i].second);
    slow_ns += i < slow ? waits[i].first : 0;
    all_ns += waits[i].first;
  }
  // Ranks whose waits merely spread out have no gap that is most of that spread.
  const Nanos spread_ns = waits[(slow + waits.size()) / 2].first - waits[(slow - 1) / 2].first;
  if (2 * gap_below(slow) >= spread_ns) {
    split.excess_share =
        share(all_ns - slow_ns * std::ssize(waits) / static_cast<Nanos>(slow), all_ns);
  }
  std::ranges::sort(split.slow);
  return split;
}

/// For each counted step: how much longer the peers waited than the slow ranks.
std::vector<double> extra_waits_ns(const Analysis& analysis, const RankSet& slow) {
  std::vector<double> extra_ns;
  for (const JobStep& step : analysis.steps) {
    std::array<std::vector<Nanos>, 2> waits_ns;
    for (const RankItem member : step.members) {
      waits_ns[std::ranges::binary_search(slow, member.rank) ? 0 : 1].push_back(
          analysis.ranks[member.rank].steps[member.item].breakdown[Cause::PeerWait]);
    }
    if (step.mark == StepMark::WarmUp || waits_ns[0].empty() || waits_ns[1].empty()) continue;
    extra_ns.push_back(static_cast<double>(mean(waits_ns[1]) - mean(waits_ns[0])));
  }
  return extra_ns;
}

/// Whether the extra waiting is there in most steps, and stands well clear of their scatter.
bool is_persistent(const std::vector<double>& extra_ns, Nanos step_ns) {
  const auto count = static_cast<double>(extra_ns.size());
  const double least_ns = kLeastWaitShare * static_cast<double>(step_ns);
  if (count < 2 || median(extra_ns) < least_ns) return false;
  // A few steps cannot show their own scatter, but ordinary jitter is not this large this often.
  const auto large =
      std::ranges::count_if(extra_ns, [&](double one_ns) { return one_ns >= 3 * least_ns; });
  if (large >= 3 && 4 * large >= 3 * std::ssize(extra_ns)) return true;
  const double mean_ns = mean(extra_ns);
  double squares = 0;
  for (const double one_ns : extra_ns) squares += std::pow(one_ns - mean_ns, 2);
  const double standard_error_ns = std::sqrt(squares / (count - 1) / count);
  // Roughly Student's t at one chance in a hundred.
  return mean_ns > (2.7 + 30 / std::pow(count - 1, 2)) * standard_error_ns;
}

/// Where stalls recur, a rank may be late in only some steps: then by much, and others seldom are.
bool is_late_now_and_then(std::vector<double> extra_ns, Nanos median_step_ns) {
  const double large_ns = 0.2 * static_cast<double>(median_step_ns);
  const auto late = std::ranges::count_if(extra_ns, [&](double ns) { return ns >= large_ns; });
  const auto early = std::ranges::count_if(extra_ns, [&](double ns) { return ns <= -large_ns; });
  if (late < 3 || 5 * early > late) return false;
  extra_ns.erase(std::ranges::max_element(extra_ns));
  return mean(extra_ns) >= 2.5 * kLeastWaitShare * static_cast<double>(median_step_ns);
}

/// With one step, or none, its collectives have to show that it was not one hiccup.
bool is_late_throughout(const Blame& blame, double extra_ns, Nanos step_ns) {
  return blame.collectives >= 3 && 2 * blame.worst.length_ns() < static_cast<Nanos>(extra_ns) &&
         extra_ns >= 2.5 * kLeastWaitShare * static_cast<double>(step_ns);
}

/// By how much each of the rank's times exceeds the median of its peers'.
template <class Measure>
auto excess_over_peers(const Analysis& analysis, std::size_t rank, const RankSet& peers,
                       Measure times_of) {
  auto excess = times_of(analysis.ranks[rank]);
  std::vector<decltype(excess)> theirs;
  theirs.reserve(peers.size());
  for (const std::uint32_t peer : peers) theirs.push_back(times_of(analysis.ranks[peer]));
  for (std::size_t i = 0; i < excess.ns.size(); ++i) {
    std::vector<Nanos> values_ns;
    values_ns.reserve(theirs.size());
    for (const auto& one : theirs) values_ns.push_back(one.ns[i]);
    excess.ns[i] -= median(std::move(values_ns));
  }
  return excess;
}

void explain_straggler(const Analysis& analysis, const RankSet& peers, Straggler& straggler) {
  const RankAnalysis& rank = analysis.ranks[straggler.rank];
  Breakdown causes = excess_over_peers(analysis, straggler.rank, peers, mean_breakdown);
  causes[Cause::PeerWait] = causes[Cause::Communication] = std::numeric_limits<Nanos>::min();
  // Blocking calls that the peers make too only expose a slower host.
  if (rank.sync_sites.size() <= analysis.ranks[peers.front()].sync_sites.size()) {
    causes[Cause::OtherHost] += std::exchange(causes[Cause::Sync], 0);
  }
  straggler.cause = std::ranges::max(kCauses, {}, [&](Cause cause) { return causes[cause]; });
  straggler.cause_excess_ns = causes[straggler.cause];

  const bool on_device = !rank.devices.empty() && (straggler.cause == Cause::Compute ||
                                                   straggler.cause == Cause::MemoryCopy);
  const PhaseTimes phases =
      excess_over_peers(analysis, straggler.rank, peers,
                        [=](const RankAnalysis& one) { return one.own_work_per_step(on_device); });
  straggler.phase = std::ranges::max(kPhases, {}, [&](Phase phase) { return phases[phase]; });
  straggler.phase_excess_ns = phases[straggler.phase];
  const auto per_step_ns = [&](const RankAnalysis& one, const std::string& range) {
    Nanos total_ns = 0;
    for (const Stall& stall : one.stalls) {
      if (stall.cause == straggler.cause && stall.range == range) total_ns += stall.total_ns;
    }
    return total_ns / std::max<std::int64_t>(1, one.counted_steps);
  };
  Nanos most_ns = straggler.cause_excess_ns / 2;
  for (const Stall& stall : rank.stalls) {
    if (stall.cause != straggler.cause || stall.total_ns <= most_ns * rank.counted_steps) continue;
    const Nanos excess_ns =
        per_step_ns(rank, stall.range) - per_step_ns(analysis.ranks[peers.front()], stall.range);
    if (excess_ns <= most_ns) continue;
    most_ns = excess_ns;
    straggler.range = stall.range;
  }
}

}  // namespace

void find_stragglers(Analysis& analysis) {
  if (analysis.matches.empty()) return;
  const WaitSplit split = split_by_waiting(analysis);
  if (split.excess_share <= 0.5) return;
  const std::vector<Blame> blame = assign_blame(analysis);
  const std::vector<double> extra_ns = extra_waits_ns(analysis, split.slow);
  const auto blamed = [&](std::uint32_t rank) { return blame[rank].total_ns; };
  const Blame& most = blame[std::ranges::max(split.slow, {}, blamed)];
  const bool holds = extra_ns.size() == 1
                         ? is_late_throughout(most, extra_ns[0], analysis.step_ns)
                         : is_persistent(extra_ns, analysis.step_ns) ||
                               (analysis.basis == Basis::Mean &&
                                is_late_now_and_then(extra_ns, analysis.step_median_ns));
  // Ranks that nobody ever waits for are in groups of their own.
  if (!holds || most.total_ns == 0) return;
  Nanos total_ns = 0;
  for (const Blame& one : blame) total_ns += one.total_ns;
  for (const std::uint32_t rank : split.slow) {
    Straggler straggler{.rank = rank,
                        .share = split.slow.size() == 1
                                     ? std::max(split.excess_share, share(blamed(rank), total_ns))
                                     : share(split.excess_share, split.slow.size()),
                        .peer_wait_ns = std::llround(mean(extra_ns)),
                        .worst = blame[rank].worst};
    explain_straggler(analysis, split.peers, straggler);
    if (share(straggler.cause_excess_ns, straggler.peer_wait_ns) < 0.2) continue;
    if (is_on_slower_core(analysis, straggler, split.peers)) {
      analysis.warnings.push_back(fmt::format(
          "Rank {} had the slower or busier core, which cost its peers {:.0f}% of the step. That "
          "often passes within seconds; record over 20 s of steps to see whether it is a "
          "straggler.",
          analysis.ranks[rank].info.rank, 100 * share(straggler.peer_wait_ns, analysis.step_ns)));
      continue;
    }
    analysis.stragglers.push_back(std::move(straggler));
  }
}

}  // namespace stepscope
