#pragma once

#include <vector>

#include "gui/data/table.h"

namespace stepscope::gui {

/// A stretch of time that was dragged out over some rows.
struct Range {
  Interval time;
  std::vector<TrackRef> tracks;  ///< in order
};

/// The time of each name within the range, summed over its rows. The caption gives the breakdown
/// by cause, as a mean over the ranks that the range touches.
Table range_totals(const Run& run, const Range& range);

}  // namespace stepscope::gui
