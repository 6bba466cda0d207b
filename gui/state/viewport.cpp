#include "gui/state/viewport.h"

#include <algorithm>

namespace stepscope::gui {
namespace {

constexpr double kShortestWindowNs = 200;
constexpr double kBoundsMargin = 0.02;
constexpr std::chrono::milliseconds kGesturePause{600};

}  // namespace

void Viewport::set_bounds(Interval bounds) {
  bounds_ = bounds;
  show(window_);
}

void Viewport::fit(Interval time, double margin) {
  const auto length_ns = static_cast<double>(time.length_ns());
  const double shown_ns = allowed_length_ns(length_ns * (1 + 2 * margin));
  jump({static_cast<double>(time.start_ns) - (shown_ns - length_ns) / 2, shown_ns});
}

void Viewport::bring_into_view(Interval time) {
  constexpr double kLeastShare = 0.01;
  const auto start_ns = static_cast<double>(time.start_ns);
  const auto length_ns = static_cast<double>(time.length_ns());
  if (length_ns > window_.length_ns) return fit(time, 0.1);
  if (length_ns < window_.length_ns * kLeastShare) return fit(time, 10);
  if (start_ns < window_.start_ns || start_ns + length_ns > window_.end_ns())
    jump({start_ns - (window_.length_ns - length_ns) / 2, window_.length_ns});
}

void Viewport::zoom(double factor, double anchor) {
  const double length_ns = allowed_length_ns(window_.length_ns / factor);
  continue_gesture({window_.start_ns + (window_.length_ns - length_ns) * anchor, length_ns});
}

void Viewport::pan(double share_of_window) {
  continue_gesture({window_.start_ns + window_.length_ns * share_of_window, window_.length_ns});
}

bool Viewport::undo() {
  while (!history_.empty() && history_.back() == window_) history_.pop_back();
  if (history_.empty()) return false;
  show(history_.back());
  history_.pop_back();
  gesture_ends_ = {};
  return true;
}

void Viewport::jump(Window window) {
  history_.push_back(window_);
  gesture_ends_ = {};
  show(window);
}

void Viewport::continue_gesture(Window window) {
  const auto now = std::chrono::steady_clock::now();
  if (now > gesture_ends_) history_.push_back(window_);
  gesture_ends_ = now + kGesturePause;
  show(window);
}

double Viewport::allowed_length_ns(double length_ns) const {
  const double whole_ns = static_cast<double>(bounds_.length_ns()) * (1 + 2 * kBoundsMargin);
  return std::max(kShortestWindowNs, std::min(length_ns, whole_ns));
}

void Viewport::show(Window window) {
  const double margin_ns = static_cast<double>(bounds_.length_ns()) * kBoundsMargin;
  window_.length_ns = allowed_length_ns(window.length_ns);
  const double latest_ns = static_cast<double>(bounds_.end_ns) + margin_ns - window_.length_ns;
  window_.start_ns = std::max(static_cast<double>(bounds_.start_ns) - margin_ns,
                              std::min(window.start_ns, latest_ns));
}

}  // namespace stepscope::gui
