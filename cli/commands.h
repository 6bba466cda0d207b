// Each of these is defined in the file of its name.
#pragma once

#include "cli/command.h"

namespace stepscope::cli {

Command record_command();
Command trigger_command();

}  // namespace stepscope::cli
