#include "gui/data/lane.h"

#include <algorithm>

#include "analyzer/coverage.h"

namespace stepscope::gui {
namespace {

constexpr std::size_t kFanOut = 4;
constexpr std::size_t kMostLanes = 256;

}  // namespace

class Lane::Sampler {
 public:
  Sampler(const Lane& lane, const Scale& scale, Samples& samples)
      : lane_(lane), scale_(scale), samples_(samples), columns_(samples.columns.data()) {}

  /// Level 0 is the spans themselves.
  void visit_children(std::size_t level, std::size_t parent) {
    const std::size_t first = parent * kFanOut;
    if (level == 0) return visit_spans(first);
    const std::vector<Node>& nodes = lane_.levels_[level - 1];
    for (std::size_t i = first; i < std::min(first + kFanOut, nodes.size()); ++i) {
      const double from = scale_.column_of(nodes[i].time.start_ns);
      const double to = scale_.column_of(nodes[i].time.end_ns);
      if (from >= scale_.columns) return;
      if (to < 0) continue;
      if (to - from > 1) {
        visit_children(level - 1, i);
      } else {
        deposit(from, to, nodes[i]);
      }
    }
  }

 private:
  void visit_spans(std::size_t first) {
    for (std::size_t i = first; i < std::min(first + kFanOut, lane_.spans_.size()); ++i) {
      const Span& span = lane_.spans_[i];
      const double from = scale_.column_of(span.time.start_ns);
      const double to = scale_.column_of(span.time.end_ns);
      if (from >= scale_.columns) return;
      if (to < 0) continue;
      deposit(from, to, lane_.leaf(span));
      if (to - from >= Samples::kWideColumns) samples_.wide.push_back(&span);
    }
  }

  /// Spreads a node's busy time evenly over the columns that it touches.
  void deposit(double from, double to, const Node& node) {
    const double busy = static_cast<double>(node.busy_ns) * scale_.columns_per_ns;
    const int first = static_cast<int>(std::max(from, 0.0));
    if (from >= 0 && to <= first + 1) return add(first, busy, node);
    const double density = busy / (to - from);
    const double end = std::min<double>(to, scale_.columns);
    for (int column = first; column < end; ++column) {
      add(column, density * (std::min<double>(end, column + 1) - std::max<double>(from, column)),
          node);
    }
  }

  void add(int index, double busy, const Node& node) {
    Column& column = columns_[index];
    column.busy += static_cast<float>(busy);
    if (node.prominence <= column.prominence) return;
    column.prominence = node.prominence;
    column.value = node.value;
  }

  const Lane& lane_;
  const Scale scale_;
  Samples& samples_;
  Column* columns_;
};

Lane::Lane(std::vector<Span> spans, Prominent prominent)
    : spans_(std::move(spans)), prominent_(prominent) {
  spans_.shrink_to_fit();
  for (std::size_t below = spans_.size(); below > kFanOut; below = levels_.back().size()) {
    std::vector<Node> level((below + kFanOut - 1) / kFanOut);
    for (std::size_t i = 0; i < below; ++i) {
      const Node child = levels_.empty() ? leaf(spans_[i]) : levels_.back()[i];
      Node& node = level[i / kFanOut];
      if (i % kFanOut == 0) node.time.start_ns = child.time.start_ns;
      node.time.end_ns = child.time.end_ns;
      node.busy_ns += child.busy_ns;
      if (child.prominence <= node.prominence) continue;
      node.prominence = child.prominence;
      node.value = child.value;
    }
    levels_.push_back(std::move(level));
  }
}

Lane::Node Lane::leaf(const Span& span) const {
  const Nanos length_ns = span.time.length_ns();
  const Nanos prominence = prominent_ == Prominent::Longest ? length_ns : span.value;
  return {span.time, length_ns, static_cast<float>(prominence), span.value};
}

std::size_t Lane::first_reaching(Nanos time_ns) const {
  const auto end_of = [](const Span& span) { return span.time.end_ns; };
  return std::ranges::lower_bound(spans_, time_ns, {}, end_of) - spans_.begin();
}

std::optional<std::size_t> Lane::nearest(Nanos time_ns, Nanos slack_ns) const {
  const std::size_t next = first_reaching(time_ns + 1);
  const Nanos ahead_ns = next < spans_.size() ? spans_[next].time.start_ns - time_ns : slack_ns + 1;
  const Nanos behind_ns = next > 0 ? time_ns - spans_[next - 1].time.end_ns : slack_ns + 1;
  if (std::min(ahead_ns, behind_ns) > slack_ns) return std::nullopt;
  return ahead_ns <= behind_ns ? next : next - 1;
}

void Lane::sample(const Scale& scale, Samples& samples) const {
  samples.columns.assign(scale.columns, Column());
  samples.wide.clear();
  if (scale.columns > 0) Sampler(*this, scale, samples).visit_children(levels_.size(), 0);
}

std::size_t LanePacker::free_lane(Nanos time_ns, std::size_t least) const {
  std::size_t lane = least;
  while (lane < lanes_.size() && !lanes_[lane].empty() && lanes_[lane].back().time.end_ns > time_ns)
    ++lane;
  return std::min(lane, kMostLanes - 1);
}

void LanePacker::put(std::size_t lane, Span span) {
  if (lane >= lanes_.size()) lanes_.resize(lane + 1);
  std::vector<Span>& spans = lanes_[lane];
  if (!spans.empty()) span.time.start_ns = std::max(span.time.start_ns, spans.back().time.end_ns);
  if (span.time.length_ns() >= 0) spans.push_back(span);
}

std::vector<Lane> LanePacker::finish() && {
  std::vector<Lane> lanes;
  lanes.reserve(lanes_.size());
  for (std::vector<Span>& spans : lanes_) lanes.emplace_back(std::move(spans));
  return lanes;
}

Lane cover(std::vector<Interval> intervals) {
  const Coverage coverage(std::move(intervals));
  std::vector<Span> spans;
  spans.reserve(coverage.pieces().size());
  for (const Interval piece : coverage.pieces()) spans.push_back({piece});
  return Lane(std::move(spans));
}

}  // namespace stepscope::gui
