#pragma once

#include <QWidget>

#include "gui/panels/table_model.h"
#include "gui/state/session.h"

class QLabel;
class QTableView;

namespace stepscope::gui {

/// A sortable table. Choosing a row shows its example in the timeline.
class TablePage : public QWidget {
 public:
  /// `when_empty` is shown in place of a table with no rows.
  TablePage(Session& session, const QString& name, QString when_empty);

  void show_table(Table table);

 private:
  QString when_empty_;
  QLabel* caption_;
  QTableView* view_;
  TableModel* model_;
};

}  // namespace stepscope::gui
