#include <algorithm>

#include "analyzer/coverage.h"
#include "analyzer/job/stages.h"

namespace stepscope {
namespace {

void measure_waits(Analysis& analysis) {
  for (std::uint32_t m = 0; m < analysis.matches.size(); ++m) {
    const Match& match = analysis.matches[m];
    const Nanos arrival_ns = aligned_time(analysis, match.last_to_arrive).start_ns;
    for (const RankItem member : match.members) {
      Collective& collective = analysis.ranks[member.rank].collectives[member.item];
      const Interval time = aligned_time(analysis, member);
      collective.match = m;
      if (arrival_ns < time.end_ns || waits_for_all(collective.op)) {
        collective.wait_ns = std::min(arrival_ns, time.end_ns) - time.start_ns;
      }
    }
  }
}

/// The time in which some collective waits and none transfers.
Coverage only_waiting(const RankAnalysis& rank) {
  std::vector<Interval> waits;
  std::vector<Interval> transfers;
  for (const Collective& collective : rank.collectives) {
    if (!collective.on_host && collective.device != rank.busiest_device) continue;
    const Nanos arrival_ns = collective.time.start_ns + collective.wait_ns;
    waits.push_back({collective.time.start_ns, arrival_ns});
    transfers.push_back({arrival_ns, collective.time.end_ns});
  }
  const Coverage transferring(std::move(transfers));
  std::vector<Interval> alone;
  for (const Interval wait : waits) {
    transferring.split(
        wait, [](Interval) {}, [&](Interval part) { alone.push_back(part); });
  }
  return Coverage(std::move(alone));
}

void mark_peer_waits(RankAnalysis& rank) {
  const Coverage waiting = only_waiting(rank);
  if (waiting.pieces().empty()) return;
  std::vector<Segment> segments;
  segments.reserve(rank.segments.size() + waiting.pieces().size());
  for (const Segment& segment : rank.segments) {
    if (segment.cause != Cause::Communication) {
      segments.push_back(segment);
      continue;
    }
    waiting.split(
        segment.time,
        [&](Interval part) {
          segments.push_back({part, Cause::PeerWait});
        },
        [&](Interval part) {
          segments.push_back({part, Cause::Communication});
        });
  }
  rank.segments = std::move(segments);
}

}  // namespace

void split_waiting(Analysis& analysis) {
  measure_waits(analysis);
  for (RankAnalysis& rank : analysis.ranks) {
    mark_peer_waits(rank);
    auto segment = rank.segments.begin();
    for (Step& step : rank.steps) {
      for (; segment != rank.segments.end() && segment->time.end_ns <= step.time.end_ns;
           ++segment) {
        step.breakdown[segment->cause] += segment->time.length_ns();
      }
    }
  }
}

}  // namespace stepscope
