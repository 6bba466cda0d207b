// The report's detail as tables of text, which every format for people lays out in its own way.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace stepscope {

struct Table {
  std::string title;
  std::string alignment;  ///< an 'l' or 'r' for each column
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;  ///< not escaped
  std::string note;
};

/// Its note then says how many rows are left out.
void cut_table(Table& table, std::size_t most_rows);

Table not_checked_table(const Advice& advice);

/// Those that have rows, each cut to `most_rows`.
std::vector<Table> detail_tables(const Report& report, std::size_t most_rows);

}  // namespace stepscope
