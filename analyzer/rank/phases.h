#pragma once

#include "analyzer/rank/threads.h"

namespace stepscope {

/// Which phase the host is in at each time. Where no forward pass is marked, it is taken to be the
/// work that leads up to a backward pass.
class Phases {
 public:
  Phases(const Trace& trace, const Work& work, const Threads& threads,
         const std::vector<Step>& steps);

  [[nodiscard]] Phase at(Nanos time_ns) const;
  /// The times at which the phase changes.
  [[nodiscard]] const std::vector<Nanos>& changes_ns() const { return changes_ns_; }
  [[nodiscard]] const Coverage& backward() const { return backward_; }
  /// How many backward passes begin in `range`.
  [[nodiscard]] std::int64_t backward_passes(Interval range) const;

 private:
  Coverage backward_;
  std::vector<Nanos> changes_ns_;
  std::vector<Phase> phases_;  ///< from each change on
};

}  // namespace stepscope
