// The charts that need no script.
#pragma once

#include <string>
#include <vector>

#include "report/html/html_page.h"

namespace stepscope {

struct Figure {
  std::string label;
  std::string value;
  std::string note;
};

/// A row of large figures.
void add_figures(const std::vector<Figure>& figures, HtmlPage& page);

/// One bar divided by cause. The page's width stands for `full_ns`.
void add_cause_bar(const Breakdown& breakdown, Nanos full_ns, HtmlPage& page);

void add_legend(const Breakdown& breakdown, HtmlPage& page);

struct ChartedStep {
  std::int64_t number = 0;
  Nanos duration_ns = 0;
  Breakdown causes;
  StepMark mark = StepMark::Steady;
  std::string note;
};

struct ChartedRun {
  std::string label;
  std::vector<ChartedStep> steps;
};

/// A column for each step, or for each few where there are many. All runs have one scale.
void add_step_chart(const std::vector<ChartedRun>& runs, HtmlPage& page);

/// "width:12.5%;", within 0 and 100%.
std::string percent_style(std::string_view property, double share);

}  // namespace stepscope
