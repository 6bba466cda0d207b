#include "gui/panels/table_model.h"

#include <QColor>
#include <algorithm>
#include <numeric>

#include "gui/data/description.h"
#include "gui/style/plain_text.h"
#include "gui/style/theme.h"

namespace stepscope::gui {

void TableModel::set_table(Table table) {
  beginResetModel();
  table_ = std::move(table);
  order_.resize(table_.rows.size());
  std::iota(order_.begin(), order_.end(), 0);
  endResetModel();
}

int TableModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(order_.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(table_.headers.size());
}

QVariant TableModel::alignment_of(int column) const {
  const bool is_text = static_cast<std::size_t>(column) < table_.text_columns;
  return (Qt::AlignVCenter | (is_text ? Qt::AlignLeft : Qt::AlignRight)).toInt();
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const TableRow& shown = row(index.row());
  const Cell& cell = shown.cells[index.column()];
  const bool first = index.column() == 0;
  if (role == Qt::DisplayRole) return plain(cell.text);
  if (role == Qt::TextAlignmentRole) return alignment_of(index.column());
  if (role == Qt::DecorationRole && first && shown.ink) return QColor(theme().inks[*shown.ink]);
  if (role == Qt::ToolTipRole && !cell.number && !cell.text.empty())
    return tooltip_markup({first && !shown.full_name.empty() ? shown.full_name : cell.text});
  return {};
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  if (role == Qt::TextAlignmentRole) return alignment_of(section);
  return role == Qt::DisplayRole ? plain(table_.headers[section]) : QVariant();
}

void TableModel::sort(int column, Qt::SortOrder direction) {
  Q_EMIT layoutAboutToBeChanged();
  const std::vector<int> before = order_;
  std::iota(order_.begin(), order_.end(), 0);
  if (column >= 0 && column < columnCount()) {
    std::ranges::stable_sort(order_, [&](int a, int b) {
      const Cell& left = table_.rows[direction == Qt::AscendingOrder ? a : b].cells[column];
      const Cell& right = table_.rows[direction == Qt::AscendingOrder ? b : a].cells[column];
      return std::tie(left.number, left.text) < std::tie(right.number, right.text);
    });
  }
  for (const QModelIndex& held : persistentIndexList()) {
    const auto position = std::ranges::find(order_, before[held.row()]) - order_.begin();
    changePersistentIndex(held, index(static_cast<int>(position), held.column()));
  }
  Q_EMIT layoutChanged();
}

}  // namespace stepscope::gui
