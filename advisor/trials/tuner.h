// Tries the advisor's fixes one at a time, each on top of those kept before it. It starts no
// process itself.
//
// Trials of a fix alternate with trials without it, so that a machine whose speed drifts favours
// neither. One trial can reject a fix; keeping one takes at least two on each side.
#pragma once

#include <functional>

#include "advisor/trials/fixes.h"

namespace stepscope {

struct TuneOptions {
  bool allow_numerics = false;
  bool dry_run = false;      ///< plan from one baseline, and try nothing
  double threshold = 0.02;   ///< the least share of the time that a fix must save
  std::int64_t repeats = 4;  ///< the most trials of one fix; at least 2
};

/// In samples a second; the bounds are those of `StepChange`.
struct Speedup {
  double factor = 1;
  double low = 1;
  double high = 1;
};

struct Attempt {
  Fix fix;
  FixVerdict verdict = FixVerdict::Undecided;
  std::string reason;
  std::optional<Speedup> measured;  ///< over the fixes kept before it; empty after a fault
  std::vector<std::string> logs;    ///< one for each of its trials
};

struct LeftToDo {
  std::string title;
  Fix fix;
  std::string reason;
};

struct Tuning {
  std::vector<Attempt> attempts;  ///< in a dry run, the plan
  std::vector<LeftToDo> left_to_do;
  Overrides settings;
  Throughput baseline;
  Throughput tuned;
  Speedup speedup;
  bool cut_short = false;
  std::vector<std::string> warnings;

  /// The kept fixes with their final values, less those that later ones repeat.
  [[nodiscard]] std::vector<Fix> kept_fixes() const;
  /// Each once, in the order kept.
  [[nodiscard]] std::vector<std::string> kept_rules() const;
};

struct TuneCallbacks {
  /// Runs the job once. It is empty where time is up or the user has had enough.
  std::function<std::optional<Trial>(const Overrides&, const std::string& label)> run;
  std::function<void(const Attempt&)> judged;
};

/// `baseline` is a trial with no overrides that did not fail.
Tuning tune(Trial baseline, const TuneOptions& options, const TuneCallbacks& callbacks);

}  // namespace stepscope
