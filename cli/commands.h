// Each of these is defined in the file of its name.
#pragma once

#include "cli/command.h"

namespace stepscope::cli {}  // namespace stepscope::cli
