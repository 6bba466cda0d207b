// The sections that the pages of an analysis and of a comparison share.
#pragma once

#include <string>
#include <vector>

#include "report/html/html_page.h"
#include "report/report.h"

namespace stepscope {

void add_plan_section(const Report& report, std::string_view title, HtmlPage& page);

struct PicturedRun {
  std::string label;  ///< empty where there is only one
  const Analysis* analysis = nullptr;
};

/// A typical step of each run, on one axis that can be zoomed.
void add_timeline_section(std::vector<PicturedRun> runs, HtmlPage& page);

void add_warning_list(const std::vector<std::string>& warnings, HtmlPage& page);

}  // namespace stepscope
