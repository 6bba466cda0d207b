#include "gui/panels/table_page.h"

#include <QHeaderView>
#include <QLabel>
#include <QTableView>
#include <QVBoxLayout>

#include "gui/style/plain_text.h"

namespace stepscope::gui {

TablePage::TablePage(Session& session, const QString& name, QString when_empty)
    : when_empty_(std::move(when_empty)),
      caption_(plain_label({}, "faint")),
      view_(new QTableView),
      model_(new TableModel(this)) {
  setAutoFillBackground(true);
  setBackgroundRole(QPalette::Base);
  view_->setObjectName(name);
  view_->setModel(model_);
  view_->setFrameShape(QFrame::NoFrame);
  view_->setSelectionBehavior(QAbstractItemView::SelectRows);
  view_->setSelectionMode(QAbstractItemView::SingleSelection);
  view_->setShowGrid(false);
  view_->setWordWrap(false);
  view_->setAlternatingRowColors(true);
  view_->setTabKeyNavigation(false);
  view_->setIconSize({10, 10});
  view_->setSortingEnabled(true);
  view_->verticalHeader()->hide();
  view_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
  view_->horizontalHeader()->setHighlightSections(false);
  view_->horizontalHeader()->setMinimumSectionSize(fontMetrics().averageCharWidth() * 10);
  caption_->setContentsMargins(8, 5, 8, 0);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->setSpacing(2);
  layout->addWidget(caption_);
  layout->addWidget(view_, 1);

  const auto show_example = [this, &session] {
    const QModelIndexList chosen = view_->selectionModel()->selectedRows();
    if (chosen.isEmpty()) return;
    if (const std::optional<Place> example = model_->row(chosen.front().row()).example)
      session.show_place(*example);
  };
  connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, show_example);
  connect(view_, &QTableView::clicked, this, show_example);
  show_table({});
}

void TablePage::show_table(Table table) {
  caption_->setText(table.rows.empty() ? when_empty_ : plain(table.caption));
  if (table.rows.empty()) table = {};
  QHeaderView& header = *view_->horizontalHeader();
  model_->set_table(std::move(table));
  header.setSortIndicator(-1, Qt::DescendingOrder);
  const int letter = fontMetrics().averageCharWidth();
  header.setSectionResizeMode(QHeaderView::Interactive);
  view_->resizeColumnsToContents();
  for (int column = 0; column < model_->columnCount(); ++column) {
    header.resizeSection(column, std::min(header.sectionSize(column) + 2 * letter, 32 * letter));
  }
  if (model_->columnCount() > 0)
    header.setSectionResizeMode(model_->table().wide_column, QHeaderView::Stretch);
}

}  // namespace stepscope::gui
