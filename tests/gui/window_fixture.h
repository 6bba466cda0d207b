// The real window on the offscreen platform, with preferences of its own.
#pragma once

#include <gtest/gtest.h>

#include <QApplication>
#include <QSettings>
#include <QTest>
#include <fstream>

#include "gui/style/theme.h"
#include "gui/timeline/timeline_pane.h"
#include "gui/window/main_window.h"
#include "tests/gui/built_run.h"
#include "tests/support/paths.h"
#include "trace/export/export.h"

namespace stepscope::testing {

class Window : public ::testing::Test {
 protected:
  static constexpr int kPatienceMs = 60'000;

  void SetUp() override {
    static int count = 1;
    static char name[] = "gui_test";
    static char* words[] = {name, nullptr};
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qunsetenv("QT_QPA_PLATFORMTHEME");
    qputenv("XDG_RUNTIME_DIR", folder_.path().c_str());
    application_.emplace(count, words);
    QSettings::setPath(QSettings::IniFormat, QSettings::UserScope, folder_.path().c_str());
    gui::apply_theme(false);
    show_new_window();
  }

  void show_new_window() {
    window_.emplace();
    window_->resize(1440, 900);
    window_->show();
    ASSERT_TRUE(QTest::qWaitForWindowActive(&*window_, kPatienceMs));
  }

  QString write_run(const char* name, const std::vector<Trace>& traces) {
    const std::filesystem::path path = folder_.path() / name;
    std::ofstream file(path);
    write_export({name}, traces, std::vector<Nanos>(traces.size()),
                 [&](std::string_view text) { file << text; });
    return path.c_str();
  }

  void finish_loading() {
    ASSERT_TRUE(QTest::qWaitFor([&] { return !window_->is_loading(); }, kPatienceMs));
    settle();
  }

  void open(const std::vector<Trace>& traces = build_starved_job()) {
    window_->open({write_run("starved.json", traces)});
    finish_loading();
    ASSERT_EQ(window_->session().run_count(), 1U);
  }

  static void settle() {
    for (int round = 0; round < 4; ++round) QApplication::processEvents();
  }

  template <class Widget>
  Widget& child(const QString& name = {}) {
    auto* found = window_->findChild<Widget*>(name);
    if (found == nullptr) throw std::runtime_error("there is no widget " + name.toStdString());
    return *found;
  }

  /// Keys go where a keyboard's would, through the shortcuts.
  static void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
    QTest::keyClick(QApplication::focusWidget(), key, modifiers);
  }
  static void type(const QString& text) { QTest::keyClicks(QApplication::focusWidget(), text); }

  /// Through the window, so that it reaches whichever widget is really there.
  void click(const QWidget& widget, QPoint point) {
    QTest::mouseClick(window_->windowHandle(), Qt::LeftButton, {}, widget.mapTo(&*window_, point));
    settle();
  }
  void point_at(QPoint point) { QTest::mouseMove(window_->windowHandle(), in_window(point)); }
  void drag(QPoint from, QPoint to, Qt::MouseButton button, Qt::KeyboardModifiers modifiers = {}) {
    QTest::mousePress(window_->windowHandle(), button, modifiers, in_window(from));
    point_at((from + to) / 2);
    point_at(to);
    QTest::mouseRelease(window_->windowHandle(), button, modifiers, in_window(to));
  }

  QWidget& timeline() { return *window_->pane(0).viewport(); }
  QPoint in_window(QPoint point) { return timeline().mapTo(&*window_, point); }
  gui::Frame frame() { return window_->pane(0).frame(); }
  const gui::RunView& view() { return *window_->session().active(); }
  const gui::Run& run() { return *view().run; }
  gui::Viewport::Window shown() { return window_->session().viewport().window(); }
  Interval shown_time() {
    return {static_cast<Nanos>(shown().start_ns), static_cast<Nanos>(shown().end_ns())};
  }
  gui::SpanRef span_on_screen(std::string_view label, std::uint32_t rank = 0) {
    return span_named(run(), rank, label, run().step_time(view().step));
  }
  QPoint middle_of(gui::SpanRef span) { return frame().rect_of(span).value().center().toPoint(); }
  const std::string& selected_label() {
    return run().looks[run().span(view().selected.value()).value].label;
  }
  QRgb colour_at(QPoint point) { return timeline().grab().toImage().pixel(point); }

  ScratchFolder folder_;
  std::optional<QApplication> application_;
  std::optional<gui::MainWindow> window_;
};

}  // namespace stepscope::testing
