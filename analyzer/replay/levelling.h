#pragma once

#include "analyzer/replay/scenario.h"

namespace stepscope {

/// Takes `part` of its excess over the median peer out of each kind of a straggler's work, mostly
/// from the steps in which it lags most. It is then as likely to be last as any other rank.
Edit level_stragglers(double part);

}  // namespace stepscope
