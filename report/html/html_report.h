// One self-contained page that works offline. Every part of it is bounded, so that it stays under
// 2 MB whatever the job's size.
#pragma once

#include <optional>
#include <string>

#include "advisor/compare/comparison.h"
#include "report/report.h"

namespace stepscope {

/// One run of each side, for the pictures of a step. A JSON report holds too little for them.
struct ComparedTraces {
  std::optional<Report> base;
  std::optional<Report> candidate;
};

std::string render_html(const Report& report);
std::string render_html(const Comparison& comparison, const ComparedTraces& traces = {});

}  // namespace stepscope
