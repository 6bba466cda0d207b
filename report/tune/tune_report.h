// What `stepscope tune` ends with.
#pragma once

#include <string>
#include <vector>

#include "advisor/trials/tuner.h"

namespace stepscope {

struct TuneReport {
  Tuning tuning;
  std::vector<std::string> command;
  std::string settings_file;  ///< empty in a dry run
  bool dry_run = false;
  bool allow_numerics = false;
  int trials = 0;
  Nanos elapsed_ns = 0;
};

std::string render_tune_text(const TuneReport& report, bool colour);
std::string render_tune_json(const TuneReport& report);

/// One line of progress: the fix, its verdict, and its gain or its fault.
std::string describe_attempt(const Attempt& attempt);

/// "1,250 samples/s, 51.2 ms a step"
std::string format_throughput(const Throughput& throughput);

}  // namespace stepscope
