#pragma once

#include <optional>
#include <vector>

#include "gui/data/run.h"

namespace stepscope::gui {

/// Where a piece of evidence points; empty if it has no example in the trace.
std::optional<Place> place_of(const Run& run, const Evidence& evidence);

/// A finding's examples, in the order of its evidence.
std::vector<Place> examples_of(const Run& run, const Finding& finding);

/// An example is usually the worst of its kind. These are the events like it within `time`: of the
/// same name, on the same track, called from the same place, and not much shorter.
std::vector<Place> places_like(const Run& run, const Place& example, Interval time);

}  // namespace stepscope::gui
