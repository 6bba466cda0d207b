#include <algorithm>
#include <charconv>

#include "analyzer/rank/callers.h"
#include "analyzer/rank/work_groups.h"

namespace stepscope {
namespace {

/// The inner lists of "[[64, 128], [128, 10], []]".
std::vector<std::vector<double>> parse_shapes(std::string_view text) {
  std::vector<std::vector<double>> shapes;
  int depth = 0;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    std::int64_t size = 0;
    const auto [next, error] = std::from_chars(at, end, size);
    if (error == std::errc() && depth == 2) shapes.back().push_back(static_cast<double>(size));
    if (*at == '[' && ++depth == 2) shapes.emplace_back();
    if (*at == ']') --depth;
    at = error == std::errc() ? next : at + 1;
  }
  return shapes;
}

/// Of a matrix product. A convolution's depends on its stride, which shapes do not give.
double flops_of(const Trace& trace, std::uint32_t row) {
  const HostDetail* detail = trace.detail_of(row);
  if (detail == nullptr) return 0;
  if (detail->flops) return static_cast<double>(*detail->flops);
  if (!detail->input_shapes.valid()) return 0;
  const std::string_view name = name_of(trace, row);
  const bool adds = name == "aten::addmm" || name == "aten::baddbmm";
  if (!adds && name != "aten::mm" && name != "aten::bmm" && name != "aten::_scaled_mm") return 0;
  const auto shapes = parse_shapes(trace.strings[detail->input_shapes]);
  const std::size_t left = adds ? 1 : 0;
  if (shapes.size() < left + 2 || shapes[left].size() < 2 || shapes[left + 1].size() < 2) return 0;
  double flops = 2 * shapes[left + 1].back();
  for (const double size : shapes[left]) flops *= size;
  return flops;
}

struct OperatorWork {
  double flops = 0;
  Nanos kernel_ns = 0;
  Nanos longest_ns = 0;
  Precision precision = Precision::Unknown;  ///< of its longest kernel
};

}  // namespace

void count_arithmetic(const RankView& view, RankAnalysis& rank) {
  const Trace& trace = view.trace;
  std::map<std::uint32_t, OperatorWork> operators;
  for (std::uint32_t row = 0; row < trace.device.size(); ++row) {
    const KernelTraits traits = view.work.traits[row];
    const bool multiplies =
        traits.family == KernelFamily::Matmul || traits.family == KernelFamily::Convolution;
    if (!multiplies || !trace.device.launch[row].valid() ||
        !rank.is_counted(launching_step(rank, trace, view.work, row))) {
      continue;
    }
    double flops = 0;
    const std::uint32_t owner =
        find_enclosing(trace.host, trace.device.launch[row].value, [&](std::uint32_t around) {
          flops = flops_of(trace, around);
          return flops > 0;
        });
    if (owner == kNoIndex) continue;
    OperatorWork& work = operators.try_emplace(owner, OperatorWork{.flops = flops}).first->second;
    const Nanos length_ns = trace.device.interval(row).length_ns();
    work.kernel_ns += length_ns;
    if (length_ns > work.longest_ns) work.precision = traits.precision;
    work.longest_ns = std::max(work.longest_ns, length_ns);
  }
  for (const auto& [row, work] : operators) {
    auto total = std::ranges::find(rank.arithmetic, work.precision, &Arithmetic::precision);
    if (total == rank.arithmetic.end()) total = rank.arithmetic.insert(total, {work.precision});
    total->flops += work.flops;
    total->kernel_ns += work.kernel_ns;
  }
}

}  // namespace stepscope
