// GitHub-flavoured Markdown, small enough for a pull-request comment whatever the job's size.
#pragma once

#include <string>

#include "advisor/compare/comparison.h"
#include "report/report.h"

namespace stepscope {

std::string render_markdown(const Report& report);
std::string render_markdown(const Comparison& comparison);

}  // namespace stepscope
