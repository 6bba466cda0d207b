#pragma once

#include <QTimer>
#include <QToolBar>

#include "gui/state/session.h"

class QLabel;
class QLineEdit;

namespace stepscope::gui {

/// The active run's headline, the search and the row filter.
class ToolBar : public QToolBar {
 public:
  ToolBar(Session& session, QAction* critical_path);

  void focus_search();
  void focus_filter();
  /// Empties the box in which the user is typing. False if there is none.
  bool cancel_typing();

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  QLineEdit* add_box(const QString& name, const QString& hint, int width);
  void run_search();
  void show_search();

  Session& session_;
  QLineEdit* search_;
  QLabel* hits_;
  QLineEdit* filter_;
  QTimer typing_;  ///< a search reads every span, so it waits for a pause
};

}  // namespace stepscope::gui
