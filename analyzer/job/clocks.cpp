#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "analyzer/job/stages.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

const Collective& collective_at(const Analysis& analysis, RankItem item) {
  return analysis.ranks[item.rank].collectives[item.item];
}

/// Aligns the ranks that share a collective with one that is aligned. False if there are none.
bool align_neighbours(Analysis& analysis, std::vector<bool>& aligned, bool any_operation) {
  std::vector<std::vector<Nanos>> offsets_ns(aligned.size());
  for (const Match& match : analysis.matches) {
    const auto known =
        std::ranges::find_if(match.members, [&](RankItem member) { return aligned[member.rank]; });
    if (known == match.members.end()) continue;
    if (!any_operation && !waits_for_all(collective_at(analysis, *known).op)) continue;
    const Nanos end_ns = aligned_time(analysis, *known).end_ns;
    for (const RankItem member : match.members) {
      if (aligned[member.rank]) continue;
      offsets_ns[member.rank].push_back(end_ns - collective_at(analysis, member).time.end_ns);
    }
  }
  bool progress = false;
  for (std::size_t r = 0; r < aligned.size(); ++r) {
    if (offsets_ns[r].empty()) continue;
    analysis.clock_offsets_ns[r] = median(std::move(offsets_ns[r]));
    aligned[r] = true;
    progress = true;
  }
  return progress;
}

/// Ranks on one host share its clock, which is better than what host collectives can tell: their
/// ends differ by however long each thread took to wake.
void share_clocks_within_hosts(Analysis& analysis) {
  constexpr Nanos kWakeUpSpread = 5 * kMillisecond;
  std::map<std::string_view, Nanos> by_host;
  for (std::size_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankAnalysis& rank = analysis.ranks[r];
    if (rank.info.machine.host.empty() ||
        !std::ranges::all_of(rank.collectives, &Collective::on_host)) {
      continue;
    }
    Nanos& offset_ns = analysis.clock_offsets_ns[r];
    const Nanos shared_ns = by_host.try_emplace(rank.info.machine.host, offset_ns).first->second;
    if (std::abs(offset_ns - shared_ns) < kWakeUpSpread) offset_ns = shared_ns;
  }
}

/// Whether a member ended before another began, by more than the clocks can be off.
bool is_contradictory(const Analysis& analysis, const Match& match) {
  const Collective& last = collective_at(analysis, match.last_to_arrive);
  if (!waits_for_all(last.op)) return false;
  const Nanos slack_ns = last.on_host ? kMillisecond : 100 * kMicrosecond;
  const Nanos arrival_ns = aligned_time(analysis, match.last_to_arrive).start_ns;
  return std::ranges::any_of(match.members, [&](RankItem member) {
    return aligned_time(analysis, member).end_ns + slack_ns < arrival_ns;
  });
}

/// Sets the offsets, and who arrives last by them.
void fit_clocks(Analysis& analysis) {
  analysis.clock_offsets_ns.assign(analysis.ranks.size(), 0);
  std::vector<bool> aligned(analysis.ranks.size());
  for (const Match& match : analysis.matches) {
    // The lowest rank of each set that collectives connect keeps its clock.
    const std::uint32_t seed = aligned[0] ? match.members.front().rank : 0;
    if (aligned[seed]) continue;
    aligned[seed] = true;
    while (align_neighbours(analysis, aligned, false) ||
           align_neighbours(analysis, aligned, true)) {
    }
  }
  share_clocks_within_hosts(analysis);

  for (Match& match : analysis.matches) {
    match.last_to_arrive = std::ranges::max(match.members, {}, [&](RankItem member) {
      return aligned_time(analysis, member).start_ns;
    });
  }
}

}  // namespace

Interval aligned_time(const Analysis& analysis, RankItem collective) {
  const Interval time = collective_at(analysis, collective).time;
  const Nanos offset_ns = analysis.clock_offsets_ns[collective.rank];
  return {time.start_ns + offset_ns, time.end_ns + offset_ns};
}

void align_clocks(Analysis& analysis) {
  const auto contradictory = [&](const Match& match) { return is_contradictory(analysis, match); };
  const auto guessed = [&](const Match& match) {
    return collective_at(analysis, match.members.front()).communicator.empty();
  };
  fit_clocks(analysis);
  // With no communicators to go by, all ranks were taken for one group. Where that was wrong, the
  // matches that happen to fit are wrong too.
  const auto guesses = std::ranges::count_if(analysis.matches, guessed);
  const auto misfits = std::ranges::count_if(
      analysis.matches, [&](const Match& match) { return guessed(match) && contradictory(match); });
  if (misfits * 4 > guesses) {
    std::erase_if(analysis.matches, guessed);
    fit_clocks(analysis);
    analysis.warnings.emplace_back(
        "The trace does not say which ranks take part in each collective, and they do not fit one "
        "group. Their waiting counts as communication, and stays as it is in every prediction. "
        "`stepscope record` notes the groups.");
  }
  const std::size_t count = analysis.matches.size();
  const std::size_t dropped = std::erase_if(analysis.matches, contradictory);
  if (dropped > 0) {
    analysis.warnings.push_back(fmt::format(
        "{} of {} collectives could not be matched across ranks, as one rank ended before another "
        "began. Their waiting counts as communication.",
        dropped, count));
  }
}

}  // namespace stepscope
