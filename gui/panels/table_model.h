#pragma once

#include <QAbstractTableModel>
#include <vector>

#include "gui/data/table.h"

namespace stepscope::gui {

class TableModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  void set_table(Table table);
  [[nodiscard]] const Table& table() const { return table_; }
  /// By its place in the present order.
  [[nodiscard]] const TableRow& row(int position) const { return table_.rows[order_[position]]; }

  [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation,
                                    int role) const override;
  /// Column -1 restores the table's own order.
  void sort(int column, Qt::SortOrder direction) override;

 private:
  [[nodiscard]] QVariant alignment_of(int column) const;

  Table table_;
  std::vector<int> order_;
};

}  // namespace stepscope::gui
