#pragma once

#include <vector>

#include "gui/data/run.h"

namespace stepscope::gui {

struct Flow {
  SpanRef from;
  SpanRef to;
};

/// From a launch to its work, and from the last rank to enter a collective to each of the others.
/// A host range has the flows of the launches within it, up to a few hundred.
std::vector<Flow> flows_of(const Run& run, SpanRef span);

/// The collective that a span shows, on whichever track; null if it shows none.
const Collective* collective_of(const Run& run, SpanRef span);

}  // namespace stepscope::gui
