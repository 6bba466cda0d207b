// A comparison in sentences and tables, which every format for people lays out in its own way.
// Nothing here is escaped.
#pragma once

#include <string>
#include <vector>

#include "advisor/compare/comparison.h"
#include "report/tables.h"

namespace stepscope {

/// "Regression: the step takes 42% more time", or "Over budget: 2 of 5 limits exceeded".
std::string comparison_title(const Comparison& comparison);

/// The title's part on step time alone. There must be a base.
std::string describe_verdict(const Comparison& comparison);

/// "125 ms → 178 ms a step: +41.9% (95% interval +32.0% to +52.4%; threshold 5%)."
std::string describe_change(const Comparison& comparison);

/// "runs/1 and 2 more runs · 8 ranks · Tesla V100 · 60 steps".
std::string describe_side(const Side& side);

/// What would settle an inconclusive verdict; empty for any other.
std::string describe_remedy(const Comparison& comparison);

/// The change of bottleneck, in one line; empty without a breakdown on both sides.
std::string describe_bottleneck_change(const Comparison& comparison);

/// That line, then the counts, blocking calls and findings that changed.
std::vector<std::string> comparison_reasons(const Comparison& comparison);

/// What was assumed of the noise, and which steps were set aside.
std::vector<std::string> method_notes(const Comparison& comparison);

/// "max_step_ms" or "forbidden_rules: amp".
std::string name_of_limit(const BudgetCheck& check);

/// It has no rows if there is no budget.
Table budget_table(const Comparison& comparison);

/// Causes, phases, ranks, counts, kernels and settings: those that have rows, cut to `most_rows`.
std::vector<Table> comparison_tables(const Comparison& comparison, std::size_t most_rows);

std::string next_command(const Comparison& comparison);

std::string format_change(double share);          ///< "+41.9%"
std::string format_time_change(Nanos change_ns);  ///< "+52.1 ms"
std::string format_amount(const CountKind& kind, double amount);

}  // namespace stepscope
