#pragma once

#include <sys/types.h>

#include <vector>

namespace stepscope::cli {

/// While one lives, processes below this one that lose their parent become its children. As it
/// dies it kills them, and all below them. Children from before its time are left alone.
class StrayCatcher {
 public:
  StrayCatcher();
  StrayCatcher(const StrayCatcher&) = delete;
  StrayCatcher& operator=(const StrayCatcher&) = delete;
  ~StrayCatcher();

 private:
  std::vector<pid_t> earlier_children_;
};

}  // namespace stepscope::cli
