#pragma once

#include "analyzer/replay/simulate.h"
#include "analyzer/replay/what_if.h"
#include "analyzer/statistics.h"
#include "tests/support/job_builder.h"

namespace stepscope::testing {

inline double millis(Nanos time_ns) { return share(time_ns, kMillisecond); }

/// In milliseconds.
inline double predicted_with(const Analysis& analysis,
                             std::initializer_list<const char*> what_ifs) {
  Scenario scenario(analysis);
  for (const char* what_if : what_ifs) parse_what_if(what_if).edit(scenario);
  return millis(predict_step_ns(scenario));
}

}  // namespace stepscope::testing
