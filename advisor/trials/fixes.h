// From the advisor's findings to things to try.
#pragma once

#include "advisor/trials/overrides.h"
#include "advisor/trials/trial.h"

namespace stepscope {

struct Fix {
  std::string rule;
  std::string line;  ///< the same change in the script
  SourceSite site;
  std::string risk;
  std::vector<SettingChange> changes;
  std::optional<double> predicted_speedup;
};

Fix fix_of(const Finding& finding);

/// Why the finding is left to the user, as a sentence; empty if it can be tried.
std::optional<std::string> why_not_tried(const Finding& finding, bool allow_numerics);

/// `overrides` and the fix. Its loader keys concern the loader that `seen` waited for.
Overrides with_fix(Overrides overrides, const Fix& fix, const Trial& seen);

/// The count of workers that the fix sets, if any.
std::optional<std::int64_t> workers_of(const Fix& fix);

/// The fix with another value for a key that it sets, also in its line, and with no prediction.
Fix with_value(Fix fix, const std::string& key, const std::string& value);

/// For a loader that has none.
Fix first_workers(const ObjectSettings& loader);

/// The fix that doubles the batches which each of that loader's workers keeps ready.
Fix deeper_prefetch(const std::string& rule, const ObjectSettings& loader);

/// The batches that workers may have ready as training starts; 0 where no count is overridden.
std::int64_t prefetched_batches(const Overrides& overrides);

/// "num_workers=4", or "unset NCCL_ALGO": the first of its changes.
std::string describe_change(const Fix& fix);

}  // namespace stepscope
