#pragma once

#include <optional>
#include <vector>

#include "analyzer/analysis.h"

namespace stepscope::gui {

/// How far each rank lags in each step. Collectives make all ranks' steps equally long, so a
/// straggler shows in that its peers wait and it does not.
class Lateness {
 public:
  explicit Lateness(const Analysis& analysis);

  /// By how much its peers, on average, wait longer than it. Where no collective was matched: by
  /// how much its step is longer than theirs. Never negative; empty if it has no such step.
  [[nodiscard]] std::optional<Nanos> at(std::size_t rank, std::size_t step) const {
    return late_ns_[rank * steps_ + step];
  }
  [[nodiscard]] bool is_from_waiting() const { return from_waiting_; }
  /// What counts as fully late: the worst outside warm-up, but no less than a tenth of a step, so
  /// that a healthy job stays pale.
  [[nodiscard]] Nanos full_ns() const { return full_ns_; }

 private:
  std::size_t steps_;
  bool from_waiting_;
  Nanos full_ns_;
  std::vector<std::optional<Nanos>> late_ns_;
};

}  // namespace stepscope::gui
