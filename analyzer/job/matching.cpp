#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <tuple>

#include "analyzer/job/stages.h"
#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// Collectives that can only match each other.
struct MatchKey {
  enum Kind : std::uint8_t { Sequence, InStep, BeforeStep, AfterSteps, Stepless };
  bool on_host = false;
  std::string_view communicator;
  Kind kind = Sequence;
  std::int64_t position = 0;  ///< the sequence number, or the job's step
  int sender = -1;
  int receiver = -1;

  [[nodiscard]] auto tied() const {
    return std::tie(kind, position, on_host, sender, receiver, communicator);
  }
  bool operator<(const MatchKey& other) const { return tied() < other.tied(); }
};

/// One rank's collectives under one key, in order.
using Candidates = std::vector<RankItem>;

std::optional<MatchKey> match_key(const Analysis& analysis, const RankAnalysis& rank,
                                  const std::vector<std::int64_t>& job_step_of,
                                  const Collective& collective) {
  // Collectives between the GPUs of one process have no peers in other files.
  if (!collective.on_host && collective.device != rank.busiest_device) return std::nullopt;
  if (collective.group_size == 1) return std::nullopt;
  MatchKey key{.on_host = collective.on_host, .communicator = collective.communicator};
  const bool sends = collective.op == CollectiveOp::Send;
  if (sends || collective.op == CollectiveOp::Receive) {
    const bool pair = analysis.world_size == 2;
    const int peer = collective.peer < 0 && pair ? 1 - rank.info.rank : collective.peer;
    if (peer < 0) return std::nullopt;
    key.sender = sends ? rank.info.rank : peer;
    key.receiver = sends ? peer : rank.info.rank;
  } else if (collective.sequence) {
    key.position = *collective.sequence;
    return key;
  }
  if (rank.step_source == StepSource::None) {
    key.kind = MatchKey::Stepless;
  } else if (collective.step != kNoIndex) {
    key.kind = MatchKey::InStep;
    key.position = job_step_of[collective.step];
  } else {
    const auto next = std::ranges::lower_bound(rank.steps, collective.time.start_ns, {},
                                               [](const Step& step) { return step.time.start_ns; });
    key.kind = next == rank.steps.end() ? MatchKey::AfterSteps : MatchKey::BeforeStep;
    key.position = next == rank.steps.end() ? 0 : job_step_of[next - rank.steps.begin()];
  }
  return key;
}

/// How far into `reference` the first of `list` belongs. Members of a collective end together, so
/// the right shift is the one under which the differences between their ends vary least.
std::int64_t best_shift(const Analysis& analysis, const Candidates& reference,
                        const Candidates& list, std::int64_t usual) {
  constexpr std::int64_t kReach = 64;
  constexpr std::int64_t kSamples = 64;
  const auto at = [&](const Candidates& from, std::int64_t i) -> const Collective& {
    const RankItem item = from[static_cast<std::size_t>(i)];
    return analysis.ranks[item.rank].collectives[item.item];
  };
  std::pair<Nanos, std::int64_t> best{std::numeric_limits<Nanos>::max(), usual};
  for (std::int64_t distance = 0; distance <= 2 * kReach; ++distance) {
    const std::int64_t shift = usual + (distance % 2 == 0 ? distance / 2 : -(distance + 1) / 2);
    const std::int64_t first = std::max<std::int64_t>(0, -shift);
    const std::int64_t last = std::min(std::ssize(list), std::ssize(reference) - shift);
    if (last - first < std::max<std::int64_t>(4, std::ssize(list) / 2)) continue;
    std::vector<Nanos> differences_ns;
    for (std::int64_t i = first; i < last; i += 1 + (last - first) / kSamples) {
      differences_ns.push_back(at(list, i).time.end_ns - at(reference, i + shift).time.end_ns);
    }
    const Nanos center_ns = median(differences_ns);
    for (Nanos& difference_ns : differences_ns) difference_ns = std::abs(difference_ns - center_ns);
    const Nanos spread_ns = mean(differences_ns);
    if (spread_ns < best.first - best.first / 4) best = {spread_ns, shift};
  }
  return best.second;
}

void match_candidates(Analysis& analysis, const MatchKey& key,
                      const std::vector<Candidates>& lists) {
  const Candidates& reference = *std::ranges::max_element(lists, {}, &Candidates::size);
  const auto op_of = [&](RankItem item) {
    return analysis.ranks[item.rank].collectives[item.item].op;
  };
  std::vector<Match> matches(reference.size());
  for (const Candidates& list : lists) {
    const std::int64_t missing = std::ssize(reference) - std::ssize(list);
    const bool ragged_start = key.kind == MatchKey::BeforeStep || key.kind == MatchKey::Stepless;
    std::int64_t shift = ragged_start ? missing : 0;
    if (&list != &reference && key.kind != MatchKey::Sequence &&
        (missing > 0 || key.kind == MatchKey::Stepless)) {
      shift = best_shift(analysis, reference, list, shift);
    }
    for (std::int64_t i = std::max<std::int64_t>(0, -shift);
         i < std::ssize(list) && i + shift < std::ssize(reference); ++i) {
      const RankItem item = list[static_cast<std::size_t>(i)];
      const auto place = static_cast<std::size_t>(i + shift);
      if (key.sender >= 0 || op_of(item) == op_of(reference[place])) {
        matches[place].members.push_back(item);
      }
    }
  }
  for (Match& match : matches) {
    if (match.members.size() > 1) analysis.matches.push_back(std::move(match));
  }
}

}  // namespace

void match_collectives(Analysis& analysis) {
  if (analysis.ranks.size() < 2) return;
  std::vector<std::vector<std::int64_t>> job_step_of;
  for (const RankAnalysis& rank : analysis.ranks) job_step_of.emplace_back(rank.steps.size());
  for (std::size_t s = 0; s < analysis.steps.size(); ++s) {
    for (const RankItem member : analysis.steps[s].members) {
      job_step_of[member.rank][member.item] = static_cast<std::int64_t>(s);
    }
  }
  std::map<MatchKey, std::vector<Candidates>> by_key;
  for (std::uint32_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankAnalysis& rank = analysis.ranks[r];
    for (std::uint32_t c = 0; c < rank.collectives.size(); ++c) {
      const auto key = match_key(analysis, rank, job_step_of[r], rank.collectives[c]);
      if (!key) continue;
      std::vector<Candidates>& lists = by_key[*key];
      if (lists.empty() || lists.back().front().rank != r) lists.emplace_back();
      lists.back().push_back({r, c});
    }
  }
  for (const auto& [key, lists] : by_key) match_candidates(analysis, key, lists);
}

bool waits_for_all(CollectiveOp op) {
  using enum CollectiveOp;
  return op != Broadcast && op != Reduce && op != Gather && op != Scatter && op != Send &&
         op != Receive;
}

}  // namespace stepscope
