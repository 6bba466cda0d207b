// A project's standing choices: {"ignore": [RULE], "comm_kernels": [REGEX], "step_range": REGEX}.
#pragma once

#include <filesystem>

#include "advisor/plan.h"
#include "analyzer/analyze.h"

namespace stepscope {

struct Config {
  AnalysisOptions analysis;
  AdviceOptions advice;
};

/// With no file named it reads ./stepscope.json, if that exists. Throws `UserError`.
Config read_config(const std::filesystem::path& file = {});

}  // namespace stepscope
