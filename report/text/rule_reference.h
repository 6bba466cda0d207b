// `stepscope explain` and docs/rules.md, both from the rules themselves.
#pragma once

#include <string>

#include "advisor/rule.h"

namespace stepscope {

std::string render_rule_list(bool colour);
std::string render_rule(const Rule& rule, bool colour);
std::string render_rule_markdown(const Rule& rule);
std::string render_rule_reference_markdown();

}  // namespace stepscope
