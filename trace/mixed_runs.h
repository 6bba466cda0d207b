#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace stepscope {

/// Files by what sets their run apart, such as "world size 8".
using RunFiles = std::map<std::string, std::vector<std::filesystem::path>>;

/// Throws the `UserError` that names the runs, if there is more than one.
void refuse_if_mixed(const RunFiles& runs);

}  // namespace stepscope
