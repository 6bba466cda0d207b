// A comparison in each format. docs/ci.md describes the JSON and JUnit forms; they are a contract.
#pragma once

#include <string>

#include "advisor/compare/comparison.h"

namespace stepscope {

std::string render_text(const Comparison& comparison, bool colour);
std::string render_json(const Comparison& comparison);
/// One test case for the step time, and one for each limit of the budget.
std::string render_junit(const Comparison& comparison);

}  // namespace stepscope
