#include "gui/timeline/track_painter.h"

#include <algorithm>
#include <cmath>

#include "gui/style/theme.h"

namespace stepscope::gui {
namespace {

/// Of 256: the strength of a column that spans barely touch, and of one that is not lit.
constexpr unsigned kLeastStrength = 64;
constexpr unsigned kFadedStrength = 44;
constexpr double kLeastLabelledWidth = 24;
/// A cause's colour names it already, so a stump of its name would only be noise.
constexpr double kLeastLabelledCauseWidth = 72;

/// Where room is short, "mm" says more than "aten::".
std::string_view without_namespace(std::string_view name) {
  for (;;) {
    const std::size_t end = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_");
    if (end == std::string_view::npos || name.substr(end, 2) != "::") return name;
    name.remove_prefix(end + 2);
  }
}

}  // namespace

TrackPainter::TrackPainter(Canvas& canvas, const Frame& frame, std::span<const QRgb> grid)
    : canvas_(canvas),
      frame_(frame),
      grid_(grid),
      left_(canvas.px(Frame::kTitleWidth)),
      scale_{frame.scale.start_ns, frame.scale.columns_per_ns * canvas.pixel_ratio(),
             static_cast<int>(grid.size()), std::max(1.0, canvas.pixel_ratio())},
      line_(grid.size()) {}

void TrackPainter::paint(const Row& row) {
  const Track& track = frame_.run.track(row.track);
  const int top = canvas_.px(row.top);
  const QRect whole(left_, top, scale_.columns, canvas_.px(row.bottom()) - top);
  if (track.kind == TrackKind::Causes) {
    canvas_.fill(whole, theme().band);
    paint_causes(row, lane_area(row, 0));
  } else if (is_counter(track.kind)) {
    canvas_.repeat(whole, grid_);
    paint_counter(track, lane_area(row, 0));
  } else {
    int done = top;
    for (int lane = 0; lane < std::ssize(track.lanes); ++lane) {
      const QRect area = lane_area(row, lane);
      if (!area.intersects(canvas_.clip())) continue;
      canvas_.repeat({left_, done, scale_.columns, area.top() - done}, grid_);
      sample_lighting(row.track, lane);
      paint_lane(track.lanes[lane], area);
      done = area.bottom() + 1;
    }
    canvas_.repeat({left_, done, scale_.columns, whole.bottom() + 1 - done}, grid_);
  }
  paint_missing(row, whole);
}

QRect TrackPainter::lane_area(const Row& row, int lane) const {
  const int top = row.top + row.lane_top(lane);
  return {left_, canvas_.px(top), scale_.columns,
          canvas_.px(top + row.lane_height(lane)) - canvas_.px(top)};
}

QRect TrackPainter::span_area(const Span& span, QRect area) const {
  const auto column = [&](Nanos time_ns) {
    return static_cast<int>(std::clamp<double>(scale_.column_of(time_ns), 0, scale_.columns));
  };
  const int from = column(span.time.start_ns);
  return {left_ + from, area.top(), column(span.time.end_ns) - from, area.height()};
}

void TrackPainter::sample_lighting(TrackRef track, std::size_t lane) {
  const Lighting* lighting = frame_.view.lighting();
  const TrackKind kind = frame_.run.track(track).kind;
  lit_.columns.clear();
  if (lighting != nullptr && !is_predicted(kind)) lighting->lit(track, lane).sample(scale_, lit_);
}

bool TrackPainter::is_faded(int column) const {
  return !lit_.columns.empty() && !lit_.columns[column].touched();
}

void TrackPainter::label(const Span& span, QRect area, QRgb ground) {
  const QRect own = span_area(span, area);
  if (own.width() < canvas_.px(kLeastLabelledWidth) || own.height() < canvas_.px(12)) return;
  const QRgb colour = is_faded(own.left() - left_ + canvas_.px(8))
                          ? mix(theme().ground, theme().faint, 190)
                          : text_colour_on(ground);
  const QRect room = own.adjusted(canvas_.px(4), 0, -canvas_.px(2), 0);
  const std::string_view whole = frame_.run.looks[span.value].label;
  const std::string_view bare = without_namespace(whole);
  const bool shorten = bare.size() < whole.size() && canvas_.text_width(whole) > room.width();
  canvas_.text(room, shorten ? bare : whole, colour);
}

void TrackPainter::paint_lane(const Lane& lane, QRect area) {
  const Looks& looks = frame_.run.looks;
  const Theme& colours = theme();
  lane.sample(scale_, samples_);
  for (int x = 0; x < scale_.columns; ++x) {
    const Column& column = samples_.columns[x];
    line_[x] = grid_[x];
    if (!column.touched()) continue;
    unsigned strength =
        kLeastStrength +
        static_cast<unsigned>(std::min(1.0F, column.busy + 0.001F) * (256 - kLeastStrength));
    if (is_faded(x)) strength = strength * kFadedStrength / 256;
    line_[x] = mix(colours.ground, colours.inks[looks.ink(column.value)], strength);
  }
  for (const Span* span : samples_.wide) {
    const double start = scale_.column_of(span->time.start_ns);
    if (start < 0) continue;
    QRgb& edge = line_[static_cast<int>(start)];
    edge = mix(edge, colours.ground, 150);
  }
  canvas_.repeat(area, line_);
  for (const Span* span : samples_.wide) label(*span, area, colours.inks[looks.ink(span->value)]);
}

/// Each column is divided among the causes by their shares of it, the first cause at the bottom.
void TrackPainter::paint_causes(const Row& row, QRect area) {
  const std::vector<Lane>& lanes = frame_.run.track(row.track).lanes;
  const Theme& colours = theme();
  const int height = area.height();
  const auto width = static_cast<std::size_t>(scale_.columns);
  // The block holds a colour only where a cause begins; the lines are then filled upwards.
  block_.assign(width * (height + 1), 0);
  stacked_.assign(width, 0.5F);
  sample_lighting(row.track, 0);
  std::vector<const Span*> wide;
  // A screen of folded ranks has several dense lanes a row, so these are sampled more coarsely.
  Scale coarse = scale_;
  coarse.grain *= 3;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane].empty()) continue;
    lanes[lane].sample(coarse, samples_);
    wide.insert(wide.end(), samples_.wide.begin(), samples_.wide.end());
    const QRgb colour = colours.inks[ink_of(kCauses[lane])];
    const QRgb faded = mix(colours.band, colour, kFadedStrength);
    for (int x = 0; x < scale_.columns; ++x) {
      if (!samples_.columns[x].touched()) continue;
      block_[std::min(height, static_cast<int>(stacked_[x])) * width + x] =
          is_faded(x) ? faded : colour;
      stacked_[x] += samples_.columns[x].busy * static_cast<float>(height);
    }
  }
  // Within a step the shares add up to one, but for the sampling, so the last cause fills the rest.
  for (std::size_t x = 0; x < width; ++x) {
    const auto top = static_cast<int>(stacked_[x]);
    if (2 * top < height) block_[top * width + x] = colours.band;
  }
  for (int up = 0; up < height; ++up) {
    const QRgb* begins = &block_[up * width];
    QRgb* line = line_.data();
#pragma omp simd
    for (std::size_t x = 0; x < width; ++x)
      line[x] = begins[x] | (line[x] & (begins[x] == 0 ? ~0U : 0U));
    canvas_.repeat({left_, area.bottom() - up, scale_.columns, 1}, line_);
  }
  for (const Span* span : wide) {
    if (span_area(*span, area).width() >= canvas_.px(kLeastLabelledCauseWidth))
      label(*span, area, colours.inks[frame_.run.looks.ink(span->value)]);
  }
  paint_step_edges(row.track.rank, area);
}

/// Only steps have causes, so the time outside them is named lest it look empty.
void TrackPainter::paint_step_edges(std::uint32_t rank, QRect area) {
  const auto name_gap = [&](int from, int to) {
    if (to - from < canvas_.px(120)) return;
    canvas_.text({from + canvas_.px(6), area.top(), to - from, area.height()}, "outside the steps",
                 mix(theme().band, theme().faint, 170));
  };
  const std::vector<Lane>& lanes = frame_.run.track({rank, fixed_track(TrackKind::Steps)}).lanes;
  if (lanes.empty()) return;
  lanes.front().sample(scale_, samples_);
  for (const Span* step : samples_.wide) {
    const QRect own = span_area(*step, area);
    if (own.left() > left_ && own.width() >= canvas_.px(kLeastLabelledWidth))
      canvas_.fill({own.left(), own.top(), canvas_.px(1), own.height()}, theme().band);
  }
  int from = 0;
  for (int x = 0; x <= scale_.columns; ++x) {
    if (x < scale_.columns && !samples_.columns[x].touched()) continue;
    name_gap(left_ + from, left_ + x);
    from = x + 1;
  }
}

void TrackPainter::paint_counter(const Track& track, QRect area) {
  const QRgb edge = theme().inks[kFirstNeutralInk + (track.kind == TrackKind::Memory ? 1 : 0)];
  const QRgb top_colour = mix(edge, theme().text, 90);
  const QRgb inner_colour = mix(theme().ground, edge, 170);
  track.lanes.front().sample(scale_, samples_);
  for (int x = 0; x < scale_.columns; ++x) {
    if (!samples_.columns[x].touched()) continue;
    const double part = static_cast<double>(samples_.columns[x].value) / track.peak;
    const int height = std::max(1, static_cast<int>(std::lround(part * area.height())));
    const int top = area.bottom() + 1 - height;
    canvas_.fill({left_ + x, top, 1, height}, inner_colour);
    canvas_.fill({left_ + x, top, 1, 1}, top_colour);
  }
}

void TrackPainter::paint_missing(const Row& row, QRect area) {
  const Lane& missing = frame_.run.ranks[row.track.rank].missing;
  if (missing.empty()) return;
  missing.sample(scale_, samples_);
  for (int x = 0; x < scale_.columns;) {
    const int from = x;
    const Column first = samples_.columns[x];
    while (x < scale_.columns && samples_.columns[x].touched() == first.touched() &&
           samples_.columns[x].value == first.value) {
      ++x;
    }
    if (!first.touched()) continue;
    const QRect gap(left_ + from, area.top(), std::max(x - from, canvas_.px(2)), area.height());
    const bool lost = frame_.run.looks.ink(first.value) == kMarkedStepInk;
    canvas_.hatch(gap, lost ? theme().loss : theme().line);
    if (row.track.track != fixed_track(TrackKind::Causes)) continue;
    const std::string& words = frame_.run.looks[first.value].label;
    const QRect tag(gap.left() + canvas_.px(4), gap.top() + canvas_.px(4),
                    canvas_.text_width(words) + canvas_.px(8), gap.height() - canvas_.px(9));
    if (tag.right() > gap.right()) continue;
    canvas_.fill(tag, theme().ground);
    canvas_.text(tag.adjusted(canvas_.px(4), 0, 0, 0), words, lost ? theme().loss : theme().faint);
  }
}

}  // namespace stepscope::gui
