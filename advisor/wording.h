// Words that the reports and the viewer share.
#pragma once

#include <string>
#include <vector>

#include "advisor/finding.h"

namespace stepscope {

/// Its name, then its ranks, GPU and step: {"resnet50", "8 ranks", "Tesla V100", ...}.
std::vector<std::string> describe_job(const Analysis& analysis);

/// Rules with the same reason become one note.
std::vector<RuleNote> merge_rule_notes(const std::vector<RuleNote>& notes);

std::string join_with_dots(const std::vector<std::string>& parts);

}  // namespace stepscope
