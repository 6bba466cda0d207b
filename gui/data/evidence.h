#pragma once

#include <optional>
#include <vector>

#include "gui/data/run.h"

namespace stepscope::gui {

/// Where a piece of evidence points; empty if it has no example in the trace.
std::optional<Place> place_of(const Run& run, const Evidence& evidence);

/// What to light for a finding: first its examples, in the order of its evidence. An example is
/// usually the worst of its kind, so the events like it in the typical step follow, on the ranks
/// that show the finding: of the same name, called from the same place, and not much shorter.
std::vector<Place> places_of(const Run& run, const Finding& finding);

}  // namespace stepscope::gui
