#include "analyzer/step_marks.h"

#include <cstdlib>

#include "analyzer/statistics.h"

namespace stepscope {
namespace {

/// The median absolute deviation, scaled to equal the standard deviation of a normal sample.
double robust_deviation_ns(std::vector<Nanos> values, Nanos center_ns) {
  for (Nanos& value : values) value = std::abs(value - center_ns);
  return 1.4826 * static_cast<double>(median(std::move(values)));
}

std::vector<Nanos> after_warm_up(const std::vector<Nanos>& durations_ns,
                                 const std::vector<StepMark>& marks) {
  std::vector<Nanos> kept;
  for (std::size_t i = 0; i < durations_ns.size(); ++i) {
    if (marks[i] != StepMark::WarmUp) kept.push_back(durations_ns[i]);
  }
  return kept;
}

}  // namespace

std::vector<StepMark> mark_steps(const std::vector<Nanos>& durations_ns) {
  const std::size_t count = durations_ns.size();
  std::vector<StepMark> marks(count, StepMark::Steady);
  if (count < 3) return marks;
  const Nanos center_ns = median(durations_ns);
  const auto limit_ns =
      std::max(center_ns / 5, static_cast<Nanos>(5 * robust_deviation_ns(durations_ns, center_ns)));
  for (std::size_t i = 0; i < count; ++i) {
    if (std::abs(durations_ns[i] - center_ns) > limit_ns) marks[i] = StepMark::Outlier;
  }
  const auto recurs = [&](std::size_t step) {
    const Nanos excess_ns = durations_ns[step] - center_ns;
    int alike = 0;
    for (std::size_t later = step + 2; later < count; ++later) {
      const bool similar = std::abs(durations_ns[later] - durations_ns[step]) < excess_ns / 3;
      alike += marks[later] == StepMark::Outlier && similar ? 1 : 0;
    }
    return alike >= 2;
  };
  for (std::size_t i = 0; i < count / 3 && marks[i] == StepMark::Outlier && !recurs(i); ++i) {
    marks[i] = StepMark::WarmUp;
  }
  return marks;
}

bool has_changed_pace(const std::vector<Nanos>& durations_ns, std::size_t newest) {
  constexpr double kMostRatio = 1.25;
  if (newest == 0 || newest + 3 > durations_ns.size()) return false;
  const auto middle = durations_ns.begin() + static_cast<std::ptrdiff_t>(newest);
  const double ratio = share(median<Nanos>({middle, durations_ns.end()}),
                             median<Nanos>({durations_ns.begin(), middle}));
  return ratio > kMostRatio || ratio < 1 / kMostRatio;
}

std::vector<StepMark> mark_steps(const std::vector<Nanos>& durations_ns, std::size_t newest) {
  if (!has_changed_pace(durations_ns, newest)) return mark_steps(durations_ns);
  std::vector<StepMark> marks =
      mark_steps({durations_ns.begin() + static_cast<std::ptrdiff_t>(newest), durations_ns.end()});
  marks.insert(marks.begin(), newest, StepMark::WarmUp);
  return marks;
}

Basis choose_basis(const std::vector<Nanos>& durations_ns, const std::vector<StepMark>& marks) {
  std::vector<Nanos> kept = after_warm_up(durations_ns, marks);
  if (kept.size() < 4) return Basis::Median;
  const Nanos center_ns = median(kept);
  // Where every other step stalls, no step stands out, and the median is one of two extremes.
  if (robust_deviation_ns(kept, center_ns) > 0.3 * static_cast<double>(center_ns)) {
    return Basis::Mean;
  }
  // One stall is no pattern, so the longest step and the shortest do not count.
  std::ranges::sort(kept);
  kept.pop_back();
  kept.erase(kept.begin());
  return std::abs(mean(kept) - center_ns) > center_ns / 25 ? Basis::Mean : Basis::Median;
}

Nanos typical_step_ns(const std::vector<Nanos>& durations_ns, const std::vector<StepMark>& marks,
                      Basis basis) {
  return basis == Basis::Median ? median(durations_ns) : mean(after_warm_up(durations_ns, marks));
}

std::string_view to_string(StepMark mark) {
  if (mark == StepMark::Steady) return "steady";
  return mark == StepMark::WarmUp ? "warm_up" : "outlier";
}

std::string_view to_string(Basis basis) { return basis == Basis::Median ? "median" : "mean"; }

}  // namespace stepscope
