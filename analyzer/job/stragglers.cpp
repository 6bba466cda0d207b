// A straggler causes most of the exposed waiting, by time, in at least half of the steps, and that
// waiting is at least 2% of the step. Some rank always arrives last, so "most" is well over an even
// share: 75% of it among two ranks, and 56% among eight.
#include <algorithm>
#include <numeric>

#include "analyzer/coverage.h"
#include "analyzer/job/stages.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

constexpr double kLeastWaitShare = 0.02;

struct Blame {
  Nanos total_ns = 0;
  std::vector<Nanos> by_step_ns;  ///< by the job's step
  Interval worst;
};

std::vector<Blame> assign_blame(const Analysis& analysis) {
  std::vector<Blame> blame(analysis.ranks.size(),
                           {.by_step_ns = std::vector<Nanos>(analysis.steps.size())});
  std::vector<std::vector<std::size_t>> job_step_of;
  for (const RankAnalysis& rank : analysis.ranks)
    job_step_of.emplace_back(rank.steps.size(), kNoIndex);
  for (std::size_t s = 0; s < analysis.steps.size(); ++s) {
    if (analysis.steps[s].mark == StepMark::WarmUp) continue;
    for (const RankItem member : analysis.steps[s].members)
      job_step_of[member.rank][member.item] = s;
  }
  for (std::size_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankAnalysis& rank = analysis.ranks[r];
    std::vector<Interval> exposed;
    for (const Segment& segment : rank.segments) {
      if (segment.cause == Cause::PeerWait) exposed.push_back(segment.time);
    }
    const Coverage waiting(std::move(exposed));
    Nanos blamed_until_ns = std::numeric_limits<Nanos>::min();
    for (const Collective& collective : rank.collectives) {
      if (collective.wait_ns == 0 || collective.step == kNoIndex) continue;
      const std::size_t step = job_step_of[r][collective.step];
      if (step == kNoIndex) continue;
      // Collectives that wait at the same time cost that time once.
      const Interval wait{std::max(collective.time.start_ns, blamed_until_ns),
                          collective.time.start_ns + collective.wait_ns};
      blamed_until_ns = std::max(blamed_until_ns, wait.end_ns);
      const Nanos cost_ns = waiting.covered_ns(wait);
      const RankItem late = analysis.matches[collective.match].last_to_arrive;
      Blame& culprit = blame[late.rank];
      culprit.total_ns += cost_ns;
      culprit.by_step_ns[step] += cost_ns;
      const Nanos arrival_ns = analysis.ranks[late.rank].collectives[late.item].time.start_ns;
      if (cost_ns > culprit.worst.length_ns()) culprit.worst = {arrival_ns - cost_ns, arrival_ns};
    }
  }
  return blame;
}

template <class Times>
Times mean_per_step(const RankAnalysis& rank, Times Step::*times) {
  Times sum;
  for (const Step& step : rank.steps) {
    if (step.mark != StepMark::WarmUp) sum += step.*times;
  }
  return sum /= std::max<std::int64_t>(1, rank.counted_steps);
}

/// By how much each of the rank's times exceeds the median of the other ranks'.
template <class Times>
Times excess_over_peers(const Analysis& analysis, std::size_t rank, Times Step::*times) {
  std::vector<Times> peers;
  for (std::size_t r = 0; r < analysis.ranks.size(); ++r) {
    if (r != rank) peers.push_back(mean_per_step(analysis.ranks[r], times));
  }
  Times excess = mean_per_step(analysis.ranks[rank], times);
  for (std::size_t i = 0; i < excess.ns.size(); ++i) {
    std::vector<Nanos> values_ns;
    values_ns.reserve(peers.size());
    for (const Times& peer : peers) values_ns.push_back(peer.ns[i]);
    excess.ns[i] -= median(std::move(values_ns));
  }
  return excess;
}

void explain_straggler(const Analysis& analysis, Straggler& straggler) {
  Breakdown causes = excess_over_peers(analysis, straggler.rank, &Step::breakdown);
  causes[Cause::PeerWait] = causes[Cause::Communication] = std::numeric_limits<Nanos>::min();
  straggler.cause = std::ranges::max(kCauses, {}, [&](Cause cause) { return causes[cause]; });
  straggler.cause_excess_ns = causes[straggler.cause];

  const RankAnalysis& rank = analysis.ranks[straggler.rank];
  const bool on_device = !rank.devices.empty() && (straggler.cause == Cause::Compute ||
                                                   straggler.cause == Cause::MemoryCopy);
  const PhaseTimes phases = excess_over_peers(
      analysis, straggler.rank, on_device ? &Step::device_phases : &Step::host_phases);
  straggler.phase = std::ranges::max(kPhases, {}, [&](Phase phase) { return phases[phase]; });
  straggler.phase_excess_ns = phases[straggler.phase];
  Nanos longest_ns = straggler.cause_excess_ns * rank.counted_steps / 2;
  for (const Stall& stall : rank.stalls) {
    if (stall.cause != straggler.cause || stall.total_ns <= longest_ns) continue;
    longest_ns = stall.total_ns;
    straggler.range = stall.range;
  }
}

/// Whether `ranks` cause most of the waiting in at least half of the steps, and in two or more.
bool lead_persistently(const Analysis& analysis, const std::vector<Blame>& blame,
                       const std::vector<std::uint32_t>& ranks) {
  std::int64_t counted = 0;
  std::int64_t led = 0;
  for (std::size_t s = 0; s < analysis.steps.size(); ++s) {
    if (analysis.steps[s].mark == StepMark::WarmUp) continue;
    Nanos all_ns = 0;
    Nanos theirs_ns = 0;
    for (const Blame& one : blame) all_ns += one.by_step_ns[s];
    for (const std::uint32_t rank : ranks) theirs_ns += blame[rank].by_step_ns[s];
    const double each_peer_ns = share(theirs_ns, analysis.ranks.size() - ranks.size());
    ++counted;
    const bool matters = each_peer_ns >= kLeastWaitShare * static_cast<double>(analysis.step_ns);
    led += theirs_ns * 2 > all_ns && matters ? 1 : 0;
  }
  return led >= 2 && led * 2 >= counted;
}

}  // namespace

void find_stragglers(Analysis& analysis) {
  if (analysis.matches.empty()) return;
  const std::vector<Blame> blame = assign_blame(analysis);
  const std::size_t count = blame.size();
  Nanos total_ns = 0;
  for (const Blame& one : blame) total_ns += one.total_ns;
  std::vector<std::uint32_t> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, std::greater(),
                           [&](std::uint32_t r) { return blame[r].total_ns; });

  // Several slow ranks take turns at being last, so they are judged together.
  std::size_t slow = 1;
  const auto stands_out = [&](std::uint32_t r) {
    return share(blame[r].total_ns, total_ns) >= std::max(0.1, 2.5 / static_cast<double>(count));
  };
  while (slow < count / 4 && stands_out(ranks[slow])) ++slow;
  ranks.resize(slow);
  Nanos theirs_ns = 0;
  for (const std::uint32_t rank : ranks) theirs_ns += blame[rank].total_ns;
  if (share(theirs_ns, total_ns) <= 0.5 + 0.5 * share(slow, count) ||
      !lead_persistently(analysis, blame, ranks)) {
    return;
  }
  std::ranges::sort(ranks);
  const auto counted = std::ranges::count_if(
      analysis.steps, [](const JobStep& step) { return step.mark != StepMark::WarmUp; });
  for (const std::uint32_t rank : ranks) {
    Straggler straggler{
        .rank = rank,
        .share = share(blame[rank].total_ns, total_ns),
        .peer_wait_ns = blame[rank].total_ns / counted / static_cast<Nanos>(count - 1),
        .worst = blame[rank].worst};
    explain_straggler(analysis, straggler);
    analysis.stragglers.push_back(std::move(straggler));
  }
}

}  // namespace stepscope
