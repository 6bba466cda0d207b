#pragma once

#include <QWidget>
#include <optional>

class QLabel;
class QProgressBar;
class QPushButton;

namespace stepscope::gui {

/// What the window shows in place of a timeline: how to open a run, or how far it has loaded.
class StartPage : public QWidget {
 public:
  /// Each of `openers` gets a button.
  StartPage(const QList<QAction*>& openers, QAction* cancel);

  void show_welcome();
  /// With no `share_read` the bar only shows that work goes on.
  void show_loading(const QString& name, std::optional<double> share_read);

 private:
  void show_parts(bool loading);

  QLabel* heading_;
  QLabel* note_;
  QProgressBar* bar_;
  QList<QPushButton*> open_buttons_;
  QPushButton* cancel_button_;
};

}  // namespace stepscope::gui
