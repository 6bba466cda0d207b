#pragma once

#include <optional>
#include <set>

#include "gui/data/run.h"

namespace stepscope::gui {

/// Replays the run with the fixes of those findings, and fills each rank's predicted tracks. Each
/// predicted step starts where the recorded one does. Returns the predicted typical step; with no
/// findings it empties the tracks and returns nothing.
std::optional<Nanos> lay_out_prediction(Run& run, const std::set<std::size_t>& findings);

}  // namespace stepscope::gui
