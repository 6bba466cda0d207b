// Where everything lies in one frame of a timeline, for drawing and for the mouse alike. Sizes are
// in logical pixels.
#pragma once

#include <QRectF>
#include <optional>
#include <vector>

#include "gui/state/run_view.h"
#include "gui/state/viewport.h"

namespace stepscope::gui {

struct Frame {
  static constexpr int kTitleWidth = 220;
  static constexpr int kRulerHeight = 24;
  static constexpr int kPinWidth = 22;

  struct PlacedRow {
    Row row;  ///< its `top` is on screen
    bool pinned = false;
  };

  Frame(const RunView& shown, Viewport::Window window, QSize pane_size, int scroll_y);

  /// Where the scrolling rows start in a pane of that height.
  static int body_top_in(const Rows& rows, int pane_height);

  [[nodiscard]] double x_of(Nanos time_ns) const { return kTitleWidth + scale.column_of(time_ns); }
  [[nodiscard]] Nanos time_at_ns(double x) const;
  /// The heights within which a row is seen.
  [[nodiscard]] QRect clip_of(const PlacedRow& placed) const;
  [[nodiscard]] const PlacedRow* row_at(int y) const;
  [[nodiscard]] std::optional<SpanRef> span_at(QPointF point) const;
  /// Also for a span that is off screen. A hidden one lies on its rank's summary row, if that is
  /// shown. The sides are held to a little beyond the pane.
  [[nodiscard]] std::optional<QRectF> rect_of(SpanRef span) const;

  const RunView& view;
  const Run& run;
  QSize size;
  Scale scale;  ///< from the run's axis to logical pixels right of the titles
  int body_top;
  int body_offset;              ///< from a scrolling row's `top` to the screen
  std::vector<PlacedRow> rows;  ///< in the order of drawing
};

}  // namespace stepscope::gui
