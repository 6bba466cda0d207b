#include "analyzer/coverage.h"

#include <algorithm>

namespace stepscope {

Coverage::Coverage(std::vector<Interval> intervals) {
  if (!std::ranges::is_sorted(intervals, {}, &Interval::start_ns)) {
    std::ranges::stable_sort(intervals, {}, &Interval::start_ns);
  }
  for (const Interval& interval : intervals) {
    if (interval.length_ns() <= 0) continue;
    if (!pieces_.empty() && interval.start_ns <= pieces_.back().end_ns) {
      pieces_.back().end_ns = std::max(pieces_.back().end_ns, interval.end_ns);
    } else {
      pieces_.push_back(interval);
    }
  }
  before_ns_.reserve(pieces_.size() + 1);
  for (const Interval& piece : pieces_) before_ns_.push_back(before_ns_.back() + piece.length_ns());
}

std::span<const Interval> Coverage::pieces_in(Interval range) const {
  if (range.length_ns() <= 0) return {};
  const auto first = std::ranges::upper_bound(pieces_, range.start_ns, {}, &Interval::end_ns);
  const auto last =
      std::ranges::lower_bound(first, pieces_.end(), range.end_ns, {}, &Interval::start_ns);
  return {first, last};
}

Nanos Coverage::covered_ns(Interval range) const {
  const std::span<const Interval> inside = pieces_in(range);
  if (inside.empty()) return 0;
  const auto first = static_cast<std::size_t>(inside.data() - pieces_.data());
  return before_ns_[first + inside.size()] - before_ns_[first] -
         std::max<Nanos>(0, range.start_ns - inside.front().start_ns) -
         std::max<Nanos>(0, inside.back().end_ns - range.end_ns);
}

bool Coverage::covers(Nanos time_ns) const { return !pieces_in({time_ns, time_ns + 1}).empty(); }

}  // namespace stepscope
