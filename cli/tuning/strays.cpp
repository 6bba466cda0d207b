#include "cli/tuning/strays.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

namespace stepscope::cli {
namespace {

std::vector<pid_t> own_children() {
  std::ifstream list(fmt::format("/proc/self/task/{}/children", getpid()));
  std::vector<pid_t> children;
  for (pid_t child = 0; list >> child;) children.push_back(child);
  return children;
}

}  // namespace

StrayCatcher::StrayCatcher() : earlier_children_(own_children()) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

StrayCatcher::~StrayCatcher() {
  // A process that is stuck in a driver cannot be killed, and must not hold this one for ever.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  bool any = true;
  while (any && std::chrono::steady_clock::now() < deadline) {
    any = false;
    // The children of each that dies are in the next round's list.
    for (const pid_t child : own_children()) {
      if (std::ranges::count(earlier_children_, child) > 0) continue;
      any = true;
      kill(child, SIGKILL);
      waitpid(child, nullptr, WNOHANG);
    }
    if (any) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace stepscope::cli
