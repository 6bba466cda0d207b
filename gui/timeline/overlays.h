#pragma once

#include <optional>

#include "gui/timeline/canvas.h"
#include "gui/timeline/frame.h"

namespace stepscope::gui {

/// What lies over the rows: evidence, marks, the selection and its flows, and the tooltip.
/// A ruler label that a tag would cut in half is taken away.
void paint_overlays(Canvas& canvas, const Frame& frame, std::span<const QRect> ruler_labels,
                    std::optional<QPointF> pointer);

}  // namespace stepscope::gui
