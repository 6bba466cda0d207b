// An image with the few operations that a timeline frame needs by the thousand. QPainter shapes
// each string anew, which alone would take several frames' time, so glyphs are drawn once and
// copied. All coordinates are device pixels.
#pragma once

#include <QImage>
#include <QRect>
#include <array>
#include <span>
#include <string_view>
#include <unordered_map>

namespace stepscope::gui {

class Canvas {
 public:
  enum class Weight : std::uint8_t { Normal, Bold };

  /// Keeps its memory and its glyphs where it can, and clips to the whole image.
  void reset(QSize logical_size, double pixel_ratio);

  [[nodiscard]] QImage& image() { return image_; }
  [[nodiscard]] double pixel_ratio() const { return pixel_ratio_; }
  /// From logical pixels.
  [[nodiscard]] int px(double logical) const { return qRound(logical * pixel_ratio_); }
  /// Rectangles that touch still do afterwards.
  [[nodiscard]] QRect px(QRect logical) const {
    return {QPoint(px(logical.left()), px(logical.top())),
            QPoint(px(logical.right() + 1) - 1, px(logical.bottom() + 1) - 1)};
  }

  void set_clip(QRect clip) { clip_ = clip.isEmpty() ? QRect() : clip & image_.rect(); }
  [[nodiscard]] QRect clip() const { return clip_; }

  void fill(QRect area, QRgb colour);
  /// `amount` is as for `mix`.
  void tint(QRect area, QRgb colour, unsigned amount);
  void outline(QRect area, QRgb colour, int thickness);
  void hatch(QRect area, QRgb colour);
  /// Fills an area by repeating one line, which is as wide as it.
  void repeat(QRect area, std::span<const QRgb> line);

  /// Left-aligned, centred in height, and fading out where it does not fit. Returns its width, or
  /// that of `area` if it fills it.
  int text(QRect area, std::string_view utf8, QRgb colour, Weight weight = Weight::Normal);
  [[nodiscard]] int text_width(std::string_view utf8, Weight weight = Weight::Normal);

 private:
  /// Glyphs fall on this many positions within a pixel.
  static constexpr int kPhases = 3;

  struct Glyph {
    double advance = 0;
    QRect ink;  ///< of its masks, from the pen's place on the baseline
    std::array<std::vector<std::uint8_t>, kPhases> masks;
  };

  const Glyph& glyph(char32_t code, Weight weight);
  [[nodiscard]] Glyph draw_glyph(char32_t code, Weight weight) const;
  void stamp(const Glyph& glyph, double x, int baseline, QRgb colour, QRect limits, int fade_width);
  QRgb* pixel(int x, int y) { return pixels_ + static_cast<std::ptrdiff_t>(y) * stride_ + x; }

  QImage image_;
  QRgb* pixels_ = nullptr;
  int stride_ = 0;
  double pixel_ratio_ = 0;
  QRect clip_;
  std::unordered_map<char32_t, Glyph> glyphs_;
};

}  // namespace stepscope::gui
