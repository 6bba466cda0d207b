#include <QLabel>
#include <QScrollBar>
#include <QTableView>
#include <QTextEdit>

#include "tests/gui/window_fixture.h"

namespace stepscope::testing {
namespace {

using gui::Frame;
using gui::SpanRef;

TEST_F(Window, ZoomsAtThePointerPansAndUndoes) {
  open();
  const auto opened = shown();
  const QPoint pointer(400, 300);
  const Nanos pointed_ns = frame().time_at_ns(pointer.x());
  point_at(pointer);
  type("www");
  EXPECT_LT(shown().length_ns, opened.length_ns * 0.6);
  EXPECT_NEAR(frame().x_of(pointed_ns), pointer.x(), 0.01);

  const auto by_keys = shown();
  QWheelEvent wheel(pointer, {}, {}, {0, -120}, {}, Qt::ControlModifier, Qt::NoScrollPhase, false);
  QApplication::sendEvent(&timeline(), &wheel);
  EXPECT_GT(shown().length_ns, by_keys.length_ns);
  EXPECT_NEAR(frame().x_of(pointed_ns), pointer.x(), 0.01);

  drag(pointer, pointer + QPoint(100, 0), Qt::RightButton);
  drag(pointer, pointer + QPoint(50, 0), Qt::LeftButton, Qt::ShiftModifier);
  EXPECT_NEAR(frame().x_of(pointed_ns), pointer.x() + 150, 0.01);
  type("d");
  EXPECT_LT(frame().x_of(pointed_ns), pointer.x() + 150 - 10);

  const auto before_jump = shown();
  type("0");
  EXPECT_GT(shown().length_ns, run().length_ns);
  press(Qt::Key_Backspace);
  EXPECT_EQ(shown(), before_jump);
  for (int i = 0; i < 9; ++i) press(Qt::Key_Backspace);
  EXPECT_EQ(shown(), opened);
}

TEST_F(Window, SelectsAKernelFollowsItsFlowFitsAndMarks) {
  open();
  const SpanRef kernel = span_on_screen("ampere");
  click(timeline(), middle_of(kernel));
  ASSERT_EQ(view().selected, kernel);
  EXPECT_TRUE(child<QTextEdit>("selection").isVisible());
  EXPECT_TRUE(child<QTextEdit>("selection").toPlainText().contains("aten::mm"));
  type("[");
  EXPECT_EQ(selected_label(), "cudaLaunchKernel");
  type("]fm");
  EXPECT_EQ(view().selected, kernel);
  EXPECT_NEAR(shown().length_ns, 2.4 * kMillisecond, 1);
  EXPECT_EQ(view().marks, std::vector{run().span(kernel).time});
  press(Qt::Key_Escape);
  EXPECT_FALSE(view().selected);
}

TEST_F(Window, SearchesForthAndBackAndFadesTheRest) {
  open();
  const QPoint on_kernel =
      frame().rect_of(span_on_screen("ampere"))->topLeft().toPoint() + QPoint(3, 1);
  const QRgb unfaded = colour_at(on_kernel);
  type("/");
  type("ATEN::mm");
  ASSERT_TRUE(QTest::qWaitFor([&] { return view().search.has_value(); }, kPatienceMs));
  EXPECT_EQ(child<QLabel>("hits").text().toStdString(), "96 hits");
  EXPECT_GT(qGray(colour_at(on_kernel)), qGray(unfaded));

  press(Qt::Key_Return);
  const SpanRef first = view().selected.value();
  const std::size_t position = view().search_position;
  EXPECT_EQ(selected_label(), "aten::mm");
  press(Qt::Key_Return);
  EXPECT_EQ(view().search_position, position + 1);
  EXPECT_TRUE(timeline().rect().contains(middle_of(*view().selected)));
  press(Qt::Key_Return, Qt::ShiftModifier);
  EXPECT_EQ(view().selected, first);
  for (std::size_t i = 0; i < position; ++i) press(Qt::Key_Return, Qt::ShiftModifier);
  EXPECT_EQ(child<QLabel>("hits").text().toStdString(), "96 of 96");

  press(Qt::Key_Escape);
  EXPECT_FALSE(view().search);
  EXPECT_TRUE(window_->pane(0).hasFocus());
}

TEST_F(Window, TotalsADraggedRange) {
  open();
  const SpanRef kernel = span_on_screen("ampere");
  const int y = middle_of(kernel).y();
  const Interval step = run().step_time(view().step);
  drag({qRound(frame().x_of(step.start_ns)) + 20, y}, {qRound(frame().x_of(step.end_ns)), y},
       Qt::LeftButton);
  auto& table = child<QTableView>("Range");
  EXPECT_TRUE(table.isVisible());
  ASSERT_EQ(table.model()->rowCount(), 1);
  EXPECT_EQ(table.model()->index(0, 2).data().toString().toStdString(), "6 ms");
  EXPECT_EQ(table.model()->index(0, 3).data().toInt(), kLayers);

  drag({300, 10}, {700, 10}, Qt::LeftButton);
  EXPECT_EQ(view().range->tracks.size(), view().rows.scrolling().size());
}

TEST_F(Window, FoldsPinsAndFiltersRows) {
  open();
  const SpanRef kernel = span_on_screen("ampere");
  click(timeline(), {Frame::kTitleWidth - 8, middle_of(kernel).y()});
  ASSERT_TRUE(view().rows.is_pinned(kernel.on));
  click(timeline(), {60, frame().body_top + 10});
  EXPECT_EQ(view().rows.scrolling().size(), std::size_t{kRanks});
  click(timeline(), middle_of(kernel));
  EXPECT_EQ(view().selected, kernel);

  press(Qt::Key_L, Qt::ControlModifier);
  type("stream 20, rank 3 steps");
  EXPECT_EQ(view().rows.scrolling().size(), 2U * kRanks + 1);
  press(Qt::Key_Escape);
  type("+");
  QWheelEvent wheel({400, 300}, {}, {}, {0, -120}, {}, {}, Qt::NoScrollPhase, false);
  QApplication::sendEvent(&timeline(), &wheel);
  EXPECT_GT(window_->pane(0).verticalScrollBar()->value(), 0);
}

TEST_F(Window, PaintsAnIdleGapInItsCausesColourAndLostRecordsOverIt) {
  std::vector<Trace> traces = build_starved_job();
  const Nanos start_ns = traces[3].host.start_ns.front();
  traces[3].lost = {{{start_ns, start_ns + 10 * kSecond}, 12, "a buffer was full"}};
  open(traces);
  type("-");
  press(Qt::Key_Escape);
  const int x = middle_of(span_on_screen("enumerate")).x() * 3 / 2;
  const auto on_summary = [&](std::uint32_t rank) {
    return QPoint(x, view().rows.find({rank, 0})->top + frame().body_offset + 3);
  };
  const QRgb loading = gui::theme().inks[gui::ink_of(Cause::DataLoading)];
  EXPECT_EQ(colour_at(on_summary(1)), loading);
  EXPECT_LT(qGreen(colour_at(on_summary(3))), qGreen(loading));
}

}  // namespace
}  // namespace stepscope::testing
