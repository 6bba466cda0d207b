#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace stepscope {

/// A stable sort that merges the runs which are already in order. Sources write a few long runs
/// with a little local disorder, for which the cost is close to linear; at worst it is n log n.
template <class Iterator, class Less>
void natural_sort(Iterator first, Iterator last, Less less) {
  std::vector<Iterator> bounds = {first};
  while (bounds.back() != last) bounds.push_back(std::is_sorted_until(bounds.back(), last, less));
  while (bounds.size() > 2) {
    std::size_t kept = 1;
    for (std::size_t i = 1; i + 1 < bounds.size(); i += 2) {
      // Only the stretch in which the two runs overlap has to move.
      const Iterator middle = bounds[i];
      std::inplace_merge(std::upper_bound(bounds[i - 1], middle, *middle, less), middle,
                         std::lower_bound(middle, bounds[i + 1], *std::prev(middle), less), less);
      bounds[kept++] = bounds[i + 1];
    }
    if (bounds.size() % 2 == 0) bounds[kept++] = last;
    bounds.resize(kept);
  }
}

}  // namespace stepscope
