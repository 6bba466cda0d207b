// A project's standing choices: {"ignore": [RULE], "comm_kernels": [REGEX], "step_range": REGEX}.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "advisor/plan.h"
#include "analyzer/analyze.h"

namespace stepscope {

struct Config {
  AnalysisOptions analysis;
  AdviceOptions advice;
};

/// The same choices, as a command line gives them.
struct ConfigFlags {
  std::string step_range;
  std::vector<std::string> comm_kernels;
  std::vector<std::string> ignored_rules;
  std::string config_file;
};

/// With no file named it reads ./stepscope.json, if that exists. Throws `UserError`.
Config read_config(const std::filesystem::path& file = {});

/// The flags on top of the configuration file. Throws `UserError`.
Config resolve_config(const ConfigFlags& flags);

}  // namespace stepscope
