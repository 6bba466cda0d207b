#include "gui/timeline/canvas.h"

#include <QFontMetricsF>
#include <QPainter>
#include <algorithm>
#include <bit>
#include <cmath>

#include "gui/style/plain_text.h"
#include "gui/style/theme.h"

namespace stepscope::gui {
namespace {

/// Takes the first character off `utf8`, which is not empty.
char32_t take_character(std::string_view& utf8) {
  const auto first = static_cast<unsigned char>(utf8.front());
  utf8.remove_prefix(1);
  if (first < 0x80) return first == '\n' ? U' ' : first;
  int more = std::countl_one(first) - 1;
  if (more < 1 || more > 3) return QChar::ReplacementCharacter;
  char32_t code = first & (0x3f >> more);
  for (; more > 0 && !utf8.empty() && (utf8.front() & 0xc0) == 0x80; --more, utf8.remove_prefix(1))
    code = code << 6 | (utf8.front() & 0x3f);
  return more == 0 ? code : char32_t{QChar::ReplacementCharacter};
}

}  // namespace

void Canvas::reset(QSize logical_size, double pixel_ratio) {
  if (pixel_ratio != pixel_ratio_) glyphs_.clear();
  pixel_ratio_ = pixel_ratio;
  const QSize size(qCeil(logical_size.width() * pixel_ratio),
                   qCeil(logical_size.height() * pixel_ratio));
  if (image_.size() != size) image_ = QImage(size, QImage::Format_RGB32);
  image_.setDevicePixelRatio(pixel_ratio);
  pixels_ = reinterpret_cast<QRgb*>(image_.bits());
  stride_ = static_cast<int>(image_.bytesPerLine() / sizeof(QRgb));
  clip_ = image_.rect();
}

void Canvas::fill(QRect area, QRgb colour) {
  if (area.isEmpty() || (area &= clip_).isEmpty()) return;
  QRgb* const first = pixel(area.left(), area.top());
  std::fill_n(first, area.width(), colour);
  for (int y = area.top() + 1; y <= area.bottom(); ++y) {
    if (area.width() == 1) {
      *pixel(area.left(), y) = colour;
    } else {
      std::copy_n(first, area.width(), pixel(area.left(), y));
    }
  }
}

void Canvas::tint(QRect area, QRgb colour, unsigned amount) {
  if (area.isEmpty() || (area &= clip_).isEmpty()) return;
  const int width = area.width();
  for (int y = area.top(); y <= area.bottom(); ++y) {
    QRgb* const line = pixel(area.left(), y);
#pragma omp simd
    for (int x = 0; x < width; ++x) line[x] = mix(line[x], colour, amount);
  }
}

void Canvas::outline(QRect area, QRgb colour, int thickness) {
  fill({area.left(), area.top(), area.width(), thickness}, colour);
  fill({area.left(), area.bottom() + 1 - thickness, area.width(), thickness}, colour);
  fill({area.left(), area.top(), thickness, area.height()}, colour);
  fill({area.right() + 1 - thickness, area.top(), thickness, area.height()}, colour);
}

void Canvas::hatch(QRect area, QRgb colour) {
  if (area.isEmpty() || (area &= clip_).isEmpty()) return;
  tint(area, colour, 36);
  const int period = px(7);
  for (int y = area.top(); y <= area.bottom(); ++y) {
    for (int x = area.right() - (area.right() + y) % period; x >= area.left(); x -= period)
      *pixel(x, y) = mix(*pixel(x, y), colour, 150);
  }
}

void Canvas::repeat(QRect area, std::span<const QRgb> line) {
  const QRect shown = area & clip_;
  if (area.isEmpty() || shown.isEmpty()) return;
  for (int y = shown.top(); y <= shown.bottom(); ++y)
    std::copy_n(&line[shown.left() - area.left()], shown.width(), pixel(shown.left(), y));
}

Canvas::Glyph Canvas::draw_glyph(char32_t code, Weight weight) const {
  QFont font = small_font(weight == Weight::Bold);
  font.setPixelSize(px(font.pixelSize()));
  font.setStyleStrategy(QFont::NoSubpixelAntialias);
  font.setHintingPreference(QFont::PreferVerticalHinting);
  const QString text = plain(QString::fromUcs4(&code, 1).toStdString());
  const QFontMetricsF metrics(font);
  Glyph made{metrics.horizontalAdvance(text),
             metrics.tightBoundingRect(text).toAlignedRect().adjusted(-1, -1, 1, 1)};
  QImage sheet(made.ink.size(), QImage::Format_ARGB32_Premultiplied);
  for (int phase = 0; phase < kPhases; ++phase) {
    sheet.fill(Qt::transparent);
    QPainter painter(&sheet);
    painter.setFont(font);
    painter.drawText(QPointF(static_cast<double>(phase) / kPhases, 0) - made.ink.topLeft(), text);
    painter.end();
    for (int y = 0; y < sheet.height(); ++y) {
      for (int x = 0; x < sheet.width(); ++x)
        made.masks[phase].push_back(qAlpha(sheet.pixel(x, y)));
    }
  }
  return made;
}

const Canvas::Glyph& Canvas::glyph(char32_t code, Weight weight) {
  const auto [entry, added] = glyphs_.try_emplace(code * 2 + (weight == Weight::Bold ? 1 : 0));
  if (added) entry->second = draw_glyph(code, weight);
  return entry->second;
}

void Canvas::stamp(const Glyph& glyph, double x, int baseline, QRgb colour, QRect limits,
                   int fade_width) {
  const int whole = static_cast<int>(x);
  const std::uint8_t* mask = glyph.masks[static_cast<int>((x - whole) * kPhases)].data();
  const QRect placed = glyph.ink.translated(whole, baseline);
  const int left = std::max(placed.left(), limits.left());
  const int right = std::min(placed.right(), limits.right());
  const int bottom = std::min(placed.bottom(), limits.bottom());
  for (int y = std::max(placed.top(), limits.top()); y <= bottom; ++y) {
    const std::uint8_t* cover = mask + (y - placed.top()) * placed.width();
    for (int column = left; column <= right; ++column) {
      unsigned amount = cover[column - placed.left()];
      if (amount == 0) continue;
      const int room = limits.right() + 1 - column;
      if (room < fade_width) amount = amount * room / fade_width;
      *pixel(column, y) = mix(*pixel(column, y), colour, amount + (amount >> 7));
    }
  }
}

int Canvas::text(QRect area, std::string_view utf8, QRgb colour, Weight weight) {
  const QRect limits = area.adjusted(-1, 0, 0, 0) & clip_;
  if (area.isEmpty() || limits.isEmpty()) return 0;
  double width = 0;
  std::string_view rest = utf8;
  while (!rest.empty() && width <= area.width())
    width += glyph(take_character(rest), weight).advance;
  const int fade_width = width > area.width() ? px(10) : 0;
  const int baseline = area.top() + (area.height() + px(8)) / 2;
  utf8.remove_suffix(rest.size());
  for (double x = area.left(); !utf8.empty();) {
    const Glyph& next = glyph(take_character(utf8), weight);
    if (x >= 0) stamp(next, x, baseline, colour, limits, fade_width);
    x += next.advance;
  }
  return std::min(qCeil(width), area.width());
}

int Canvas::text_width(std::string_view utf8, Weight weight) {
  double width = 0;
  // Names can run to kilobytes, and nothing wider than the image is of interest.
  while (!utf8.empty() && width < image_.width())
    width += glyph(take_character(utf8), weight).advance;
  return qCeil(width);
}

}  // namespace stepscope::gui
