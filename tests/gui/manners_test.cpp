#include <QDockWidget>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>

#include "tests/gui/window_fixture.h"

namespace stepscope::testing {
namespace {

TEST_F(Window, AlignsTwoRunsAtAStep) {
  window_->open({write_run("before.json", build_starved_job())},
                {write_run("after.json", build_starved_job(5 * kMillisecond))});
  finish_loading();
  ASSERT_EQ(window_->session().run_count(), 2U);
  const auto step_x = [&](std::size_t index) {
    const gui::Frame shown = window_->pane(index).frame();
    return shown.x_of(shown.run.step_time(shown.view.step).start_ns);
  };
  auto& strip = child<QWidget>("step_strip");
  click(strip, {strip.width() - 20, 60});
  EXPECT_EQ(window_->session().view(1).step, kSteps - 1U);
  EXPECT_NEAR(step_x(0), step_x(1), 0.01);
  EXPECT_GT(window_->pane(1).y(), window_->pane(0).y());

  click(timeline(), {500, 100});
  EXPECT_EQ(window_->session().active_index(), 0U);
  press(Qt::Key_W, Qt::ControlModifier);
  EXPECT_FALSE(window_->pane(1).isVisible());
}

TEST_F(Window, OpensWhatIsDroppedAndRemembersItWithTheLayoutAndTheme) {
  QMimeData dropped;
  dropped.setUrls({QUrl::fromLocalFile(write_run("dropped.json", build_starved_job()))});
  QDragEnterEvent enter({9, 9}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
  QDropEvent drop({9, 9}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
  QApplication::sendEvent(&*window_, &enter);
  QApplication::sendEvent(&*window_, &drop);
  finish_loading();
  ASSERT_EQ(window_->session().run_count(), 1U);
  press(Qt::Key_T, Qt::ControlModifier);
  EXPECT_LT(qGray(colour_at({5, 5})), 64);
  child<QDockWidget>("Details").toggleViewAction()->trigger();
  window_->close();

  show_new_window();
  EXPECT_EQ(gui::Preferences::load().dark, true);
  auto& recent = child<QMenu>("recent");
  recent.popup({});
  QTest::keyClick(&recent, Qt::Key_Down);
  QTest::keyClick(&recent, Qt::Key_Return);
  finish_loading();
  EXPECT_EQ(window_->session().run_count(), 1U);
  EXPECT_FALSE(child<QDockWidget>("Details").isVisible());
  EXPECT_TRUE(child<QDockWidget>("Advice").isVisible());
}

TEST_F(Window, KeepsItsRunWhenAnotherIsCancelledOrUnreadable) {
  open();
  const gui::Run* first = &run();
  window_->open({write_run("other.json", build_starved_job())});
  // Loading ends only in the event loop, which this does not enter.
  child<QPushButton>("cancel").click();
  EXPECT_FALSE(window_->is_loading());
  QTest::qWait(100);
  EXPECT_EQ(&run(), first);

  window_->open({folder_.write("<i>notes.txt", "not a trace").c_str()});
  finish_loading();
  EXPECT_EQ(child<QMessageBox>().textFormat(), Qt::PlainText);
  EXPECT_TRUE(child<QMessageBox>().text().contains("<i>notes.txt"));
  EXPECT_EQ(&run(), first);
  EXPECT_TRUE(timeline().isVisible());
}

TEST_F(Window, ListsItsKeys) {
  open();
  type("?");
  EXPECT_TRUE(child<QDialog>("key_list").isVisible());
}

}  // namespace
}  // namespace stepscope::testing
