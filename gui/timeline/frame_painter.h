#pragma once

#include <optional>

#include "gui/timeline/canvas.h"
#include "gui/timeline/frame.h"

namespace stepscope::gui {

struct FrameState {
  std::optional<QPointF> pointer;  ///< where the mouse rests; empty while it drags
  bool named = false;              ///< the run's name heads the titles, as when there are two
  bool active = false;
};

/// Draws every pixel of a frame: the ruler, the rows and their titles, and what lies over them.
void paint_frame(Canvas& canvas, const Frame& frame, const FrameState& state);

}  // namespace stepscope::gui
