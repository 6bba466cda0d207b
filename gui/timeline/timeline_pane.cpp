#include "gui/timeline/timeline_pane.h"

#include <QApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>
#include <algorithm>
#include <cmath>

#include "gui/timeline/frame_painter.h"

namespace stepscope::gui {
namespace {

/// One press of a key, or one notch of the wheel.
constexpr double kZoomStep = 1.25;
constexpr double kPanStep = 0.08;
/// A key that is held makes this many such steps a second, once it has been down for a moment.
constexpr double kHeldStepsPerSecond = 16;
constexpr int kHoldDelayMs = 140;
constexpr int kFrameMs = 16;

bool is_movement_key(const QKeyEvent& event) {
  const int key = event.key();
  return (event.modifiers() & ~Qt::ShiftModifier) == 0 &&
         (key == Qt::Key_W || key == Qt::Key_S || key == Qt::Key_A || key == Qt::Key_D);
}

}  // namespace

TimelinePane::TimelinePane(Session& session, std::size_t run_index)
    : session_(session), run_index_(run_index) {
  setFrameShape(QFrame::NoFrame);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  // Always there, so that two runs' axes are equally long.
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
  setMinimumSize(2 * Frame::kTitleWidth, 4 * Frame::kRulerHeight);
  setAccessibleName("Timeline");
  viewport()->setMouseTracking(true);
  viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
  verticalScrollBar()->setSingleStep(Rows::kSummaryHeight);
  hide();

  for (const auto changed : {&Session::viewport_changed, &Session::selection_changed,
                             &Session::search_changed, &Session::advice_changed}) {
    connect(&session, changed, this, [this] { viewport()->update(); });
  }
  connect(&session, &Session::rows_changed, this, &TimelinePane::update_scroll_range);
  connect(&session, &Session::runs_changed, this, [this] {
    wanted_.reset();
    drag_.reset();
    setVisible(has_run());
    update_scroll_range();
  });
  connect(&session, &Session::row_wanted, this, [this](std::size_t run, TrackRef track, bool top) {
    if (run == run_index_) scroll_to(*(wanted_ = {track, top}));
  });
  connect(verticalScrollBar(), &QScrollBar::actionTriggered, this, [this] { wanted_.reset(); });
}

Frame TimelinePane::frame() const {
  return {session_.view(run_index_), session_.viewport().window(), viewport()->size(),
          verticalScrollBar()->value()};
}

void TimelinePane::update_scroll_range() {
  if (!has_run()) return;
  const Rows& rows = session_.view(run_index_).rows;
  const int page = viewport()->height() - Frame::body_top_in(rows, viewport()->height());
  const int total = rows.scrolling().empty() ? 0 : rows.scrolling().back().bottom();
  verticalScrollBar()->setRange(0, std::max(0, total - page));
  verticalScrollBar()->setPageStep(page);
  verticalScrollBar()->setEnabled(total > page);
  viewport()->update();
}

void TimelinePane::scroll_to(WantedRow wanted) {
  const Rows& rows = session_.view(run_index_).rows;
  const Row* row = rows.find(wanted.track);
  if (row == nullptr) return;
  QScrollBar& bar = *verticalScrollBar();
  if (wanted.at_top) return bar.setValue(row->top - 2 * Rows::kSummaryHeight);
  // A selected span is kept in view rather than all of a row, which may be higher than the pane.
  const std::optional<SpanRef> selected = session_.view(run_index_).selected;
  const int lane = selected && selected->on == row->track ? static_cast<int>(selected->lane) : 0;
  const int y = row->top + row->lane_top(lane);
  if (y < bar.value() + Rows::kSummaryHeight ||
      y + Rows::kLaneHeight > bar.value() + bar.pageStep())
    bar.setValue(y - bar.pageStep() / 2);
}

bool TimelinePane::viewportEvent(QEvent* event) {
  if (!has_run()) return false;
  if (event->type() == QEvent::Leave) {
    pointer_.reset();
    viewport()->update();
  }
  // The keys follow the pointer, unless the user is typing.
  const QWidget* focus = QApplication::focusWidget();
  if (event->type() == QEvent::Enter && (focus == nullptr || !focus->inherits("QLineEdit")))
    setFocus();
  return QAbstractScrollArea::viewportEvent(event);
}

void TimelinePane::paintEvent(QPaintEvent* /*event*/) {
  canvas_.reset(viewport()->size(), devicePixelRatioF());
  paint_frame(canvas_, frame(),
              {drag_ && drag_->moved ? std::nullopt : pointer_, session_.run_count() > 1,
               session_.active_index() == run_index_});
  QPainter(viewport()).drawImage(0, 0, canvas_.image());
}

void TimelinePane::resizeEvent(QResizeEvent* /*event*/) {
  update_scroll_range();
  if (wanted_ && has_run()) scroll_to(*wanted_);
}

double TimelinePane::zoom_anchor() const {
  if (!pointer_ || pointer_->x() < Frame::kTitleWidth) return 0.5;
  return std::min(1.0, (pointer_->x() - Frame::kTitleWidth) / frame().scale.columns);
}

void TimelinePane::wheelEvent(QWheelEvent* event) {
  const QPointF notches = QPointF(event->angleDelta()) / QWheelEvent::DefaultDeltasPerStep;
  pointer_ = event->position();
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    session_.zoom(std::pow(kZoomStep, notches.y()), zoom_anchor());
  } else if (event->modifiers().testFlag(Qt::ShiftModifier) ||
             std::abs(notches.x()) > std::abs(notches.y())) {
    session_.pan(-kPanStep * (notches.x() + notches.y()));
  } else {
    QAbstractScrollArea::wheelEvent(event);
  }
}

void TimelinePane::mousePressEvent(QMouseEvent* event) {
  session_.activate(run_index_);
  wanted_.reset();
  const QPointF point = event->position();
  const bool pans =
      event->button() != Qt::LeftButton || event->modifiers().testFlag(Qt::ShiftModifier);
  if (!pans && point.x() < Frame::kTitleWidth) return click_title(point);
  drag_ = {point, point, frame().time_at_ns(point.x()), pans};
}

void TimelinePane::click_title(QPointF point) {
  const Frame now = frame();
  const Frame::PlacedRow* placed = now.row_at(static_cast<int>(point.y()));
  if (placed == nullptr) return;
  const TrackRef track = placed->row.track;
  const bool summary = track.track == fixed_track(TrackKind::Causes);
  const bool on_pin = point.x() >= Frame::kTitleWidth - Frame::kPinWidth;
  session_.edit_rows([&](Rows& rows) {
    if (on_pin) return rows.toggle_pinned(track);
    if (summary) return rows.set_open(track.rank, !rows.is_open(track.rank));
    rows.toggle_expanded(track);
  });
  // A summary that was held on top stays under the pointer when its rank folds.
  const Row* row = now.view.rows.find(track);
  if (summary && !on_pin && !placed->pinned && row != nullptr)
    verticalScrollBar()->setValue(row->top - (placed->row.top - now.body_top));
}

Range TimelinePane::dragged_range() const {
  const Frame now = frame();
  const Nanos end_ns = now.time_at_ns(std::max<double>(Frame::kTitleWidth, drag_->latest.x()));
  Range range{{std::min(drag_->start_ns, end_ns), std::max(drag_->start_ns, end_ns)}};
  std::set<TrackRef> tracks;
  if (drag_->start.y() < Frame::kRulerHeight) {
    for (const Row& row : now.view.rows.scrolling()) tracks.insert(row.track);
  }
  const int start_y = drag_->start.toPoint().y();
  const int latest_y = drag_->latest.toPoint().y();
  for (int y = std::min(start_y, latest_y); y <= std::max(start_y, latest_y); ++y) {
    if (const Frame::PlacedRow* placed = now.row_at(y)) tracks.insert(placed->row.track);
  }
  range.tracks.assign(tracks.begin(), tracks.end());
  return range;
}

void TimelinePane::mouseMoveEvent(QMouseEvent* event) {
  constexpr double kLeastDrag = 4;
  pointer_ = event->position();
  viewport()->update();
  if (!drag_) return;
  drag_->moved |= (*pointer_ - drag_->start).manhattanLength() >= kLeastDrag;
  if (!drag_->moved) return;
  const QPointF step = *pointer_ - std::exchange(drag_->latest, *pointer_);
  if (!drag_->pans) return session_.select_range(dragged_range(), false);
  viewport()->setCursor(Qt::ClosedHandCursor);
  session_.pan(-step.x() / frame().scale.columns);
  verticalScrollBar()->setValue(verticalScrollBar()->value() - qRound(step.y()));
}

void TimelinePane::mouseReleaseEvent(QMouseEvent* event) {
  if (!drag_) return;
  if (!drag_->pans && drag_->moved) session_.select_range(dragged_range(), true);
  if (!drag_->pans && !drag_->moved) session_.select(frame().span_at(event->position()));
  drag_.reset();
  viewport()->unsetCursor();
  viewport()->update();
}

void TimelinePane::mouseDoubleClickEvent(QMouseEvent* event) {
  const std::optional<SpanRef> span = frame().span_at(event->position());
  if (!span || event->button() != Qt::LeftButton) return mousePressEvent(event);
  session_.select(span);
  session_.fit_selection();
}

void TimelinePane::move_by_key(int key, double amount) {
  if (key == Qt::Key_W || key == Qt::Key_S) {
    session_.zoom(std::pow(kZoomStep, key == Qt::Key_W ? amount : -amount), zoom_anchor());
  } else {
    session_.pan(kPanStep * (key == Qt::Key_D ? amount : -amount));
  }
}

void TimelinePane::keyPressEvent(QKeyEvent* event) {
  if (!is_movement_key(*event) || !has_run()) return QAbstractScrollArea::keyPressEvent(event);
  if (event->isAutoRepeat()) return;
  move_by_key(event->key(), 1);
  held_keys_.insert(event->key());
  since_key_move_.invalidate();
  key_timer_.start(kHoldDelayMs, this);
}

void TimelinePane::keyReleaseEvent(QKeyEvent* event) {
  if (!event->isAutoRepeat()) held_keys_.erase(event->key());
}

void TimelinePane::focusOutEvent(QFocusEvent* /*event*/) { held_keys_.clear(); }

void TimelinePane::timerEvent(QTimerEvent* event) {
  if (event->timerId() != key_timer_.timerId()) return QAbstractScrollArea::timerEvent(event);
  if (held_keys_.empty()) return key_timer_.stop();
  const qint64 elapsed_ms = since_key_move_.isValid() ? since_key_move_.elapsed() : kFrameMs;
  since_key_move_.start();
  key_timer_.start(kFrameMs, Qt::PreciseTimer, this);
  for (const int key : held_keys_)
    move_by_key(key, kHeldStepsPerSecond * static_cast<double>(elapsed_ms) / 1000);
}

}  // namespace stepscope::gui
