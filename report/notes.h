#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace stepscope {

/// Whole sentences for the first screen: overlap, stragglers, marked steps and the replay's error.
std::vector<std::string> summary_notes(const Report& report);

/// "With no-syncs, the step would take 95 ms in place of 120 ms (-21%)."
std::string describe_what_if(const Analysis& analysis, const WhatIfResult& what_if);

/// What to say in place of a plan that has no findings.
std::string describe_empty_plan(const Report& report);

}  // namespace stepscope
