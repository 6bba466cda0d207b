// The main window's menus, which also hold its keys.
#include <QDockWidget>
#include <QFileDialog>
#include <QMenuBar>

#include "gui/style/plain_text.h"
#include "gui/style/theme.h"
#include "gui/timeline/timeline_pane.h"
#include "gui/window/dialogs.h"
#include "gui/window/main_window.h"
#include "gui/window/tool_bar.h"
#include "trace/error.h"

namespace stepscope::gui {
namespace {

QAction* add_action(QMenu& menu, const QString& text, const QList<QKeySequence>& keys,
                    const std::function<void()>& act) {
  QAction* action = menu.addAction(text);
  action->setShortcuts(keys);
  QObject::connect(action, &QAction::triggered, &menu, act);
  return action;
}

}  // namespace

QAction* MainWindow::add_run_action(QMenu& menu, const QString& text,
                                    const QList<QKeySequence>& keys,
                                    const std::function<void()>& act) {
  return run_actions_.emplace_back(add_action(menu, text, keys, act));
}

void MainWindow::add_file_menu() {
  QMenu& menu = *menuBar()->addMenu("&File");
  openers_ = {
      add_action(menu, "Open folder…", {{"Ctrl+O"}}, [this] { ask_for_run(true, false); }),
      add_action(menu, "Open files…", {{"Ctrl+Shift+O"}}, [this] { ask_for_run(false, false); })};
  QMenu* recent = menu.addMenu("Open recent");
  recent->setObjectName("recent");
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { fill_recent_menu(*recent); });
  menu.addSeparator();
  add_run_action(menu, "Compare with folder…", {}, [this] { ask_for_run(true, true); });
  add_run_action(menu, "Compare with files…", {}, [this] { ask_for_run(false, true); });
  QAction* close_second =
      add_action(menu, "Close second run", {{"Ctrl+W"}}, [this] { session_.close_second_run(); });
  close_second->setEnabled(false);
  connect(&session_, &Session::runs_changed, this,
          [this, close_second] { close_second->setEnabled(session_.run_count() > 1); });
  menu.addSeparator();
  add_run_action(menu, "Save as PNG…", {{"Ctrl+S"}}, [this] { ask_to_save_picture(); });
  menu.addSeparator();
  add_action(menu, "Quit", {{"Ctrl+Q"}}, [this] { close(); });
}

void MainWindow::fill_recent_menu(QMenu& menu) {
  menu.clear();
  for (const QStringList& paths : preferences_.recent) {
    QString text = plain(paths.front().toStdString()).replace('&', "&&");
    if (paths.size() > 1) text += QString(" and %1 more").arg(paths.size() - 1);
    add_action(menu, text, {}, [this, paths] { open(paths); });
  }
  if (menu.isEmpty()) menu.addAction("None yet")->setEnabled(false);
}

void MainWindow::add_view_menu() {
  QMenu& menu = *menuBar()->addMenu("&View");
  critical_path_->setCheckable(true);
  critical_path_->setShortcut({"C"});
  critical_path_->setToolTip("Light the chain of work that decides the step's length (C)");
  connect(critical_path_, &QAction::toggled, &session_, &Session::show_critical_path);
  menu.addAction(run_actions_.emplace_back(critical_path_));
  const auto open_all = [this](bool open) {
    return [this, open] { session_.edit_rows([open](Rows& rows) { rows.set_all_open(open); }); };
  };
  add_run_action(menu, "Fold all ranks", {{"-"}}, open_all(false));
  add_run_action(menu, "Open all ranks", {{"+"}, {"="}}, open_all(true));
  add_run_action(menu, "Filter rows", {{"Ctrl+L"}}, [this] { tool_bar_->focus_filter(); });
  menu.addSeparator();
  for (const QDockWidget* dock : workspace_->findChildren<QDockWidget*>())
    menu.addAction(dock->toggleViewAction());
  menu.addSeparator();
  QAction* dark = add_action(menu, "Dark theme", {{"Ctrl+T"}}, [this] {
    preferences_.dark = !theme().dark;
    apply_theme(*preferences_.dark);
  });
  dark->setCheckable(true);
  dark->setChecked(theme().dark);
}

void MainWindow::add_go_menu() {
  QMenu& menu = *menuBar()->addMenu("&Go");
  add_run_action(menu, "Fit selection", {{"F"}}, [this] { session_.fit_selection(); });
  add_run_action(menu, "Fit everything", {{"0"}}, [this] { session_.fit_all(); });
  add_run_action(menu, "Undo zoom", {{"Backspace"}}, [this] { session_.undo_zoom(); });
  menu.addSeparator();
  add_run_action(menu, "Previous step", {{Qt::Key_Comma}}, [this] { session_.advance_step(-1); });
  add_run_action(menu, "Next step", {{Qt::Key_Period}}, [this] { session_.advance_step(1); });
  add_run_action(menu, "Follow flow back", {{"["}}, [this] { session_.follow_flow(false); });
  add_run_action(menu, "Follow flow forth", {{"]"}}, [this] { session_.follow_flow(true); });
  menu.addSeparator();
  add_run_action(menu, "Search", {{"/"}, {"Ctrl+F"}}, [this] { tool_bar_->focus_search(); });
  add_run_action(menu, "Next hit", {{"F3"}}, [this] { session_.next_hit(true); });
  add_run_action(menu, "Previous hit", {{"Shift+F3"}}, [this] { session_.next_hit(false); });
  add_run_action(menu, "Mark selection", {{"M"}}, [this] { session_.toggle_mark(); });
  add_run_action(menu, "Clear", {{"Esc"}}, [this] {
    if (!tool_bar_->cancel_typing()) session_.clear();
    panes_[session_.active_index()]->setFocus();
  });
  add_action(*menuBar()->addMenu("&Help"), "Keys", {{"?"}, {"F1"}},
             [this] { show_key_list(this); });
}

void MainWindow::ask_for_run(bool folder, bool beside) {
  const QString title = beside ? "Compare with" : "Open a run";
  QStringList paths = folder ? QStringList{QFileDialog::getExistingDirectory(this, title)}
                             : QFileDialog::getOpenFileNames(this, title);
  paths.removeAll(QString());
  start_loading({paths, beside});
}

void MainWindow::ask_to_save_picture() {
  QFileDialog dialog(this, "Save as PNG", "stepscope.png", "PNG (*.png)");
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix("png");
  if (dialog.exec() != QDialog::Accepted) return;
  try {
    save_png(*workspace_, dialog.selectedFiles().front());
  } catch (const UserError& error) {
    show_error(this, "Cannot save the picture", plain(error.what()));
  }
}

}  // namespace stepscope::gui
