#pragma once

#include <QFont>
#include <QRgb>
#include <array>

#include "gui/data/looks.h"

namespace stepscope::gui {

struct Theme {
  bool dark = false;
  QRgb ground = 0;  ///< of the timeline, tables and cards
  QRgb panel = 0;
  QRgb band = 0;  ///< of a rank's summary row
  QRgb line = 0;
  QRgb grid = 0;
  QRgb text = 0;
  QRgb faint = 0;
  QRgb accent = 0;
  QRgb evidence = 0;
  QRgb gain = 0;
  QRgb loss = 0;
  std::array<QRgb, kInkCount> inks{};
};

/// The one in force; light until another is applied.
const Theme& theme();

/// Restyles the whole application.
void apply_theme(bool dark);

/// From `from` at 0 to `to` at 256.
constexpr QRgb mix(QRgb from, QRgb to, unsigned amount) {
  const unsigned rest = 256 - amount;
  const QRgb red_blue = ((from & 0xff00ff) * rest + (to & 0xff00ff) * amount) >> 8;
  const QRgb green = ((from & 0xff00) * rest + (to & 0xff00) * amount) >> 8;
  return 0xff000000 | (red_blue & 0xff00ff) | (green & 0xff00);
}

/// Near black or white, whichever reads on `ground`.
QRgb text_colour_on(QRgb ground);

/// The application's font at the size of the timeline's labels.
QFont small_font(bool bold = false);

}  // namespace stepscope::gui
