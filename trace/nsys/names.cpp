#include "trace/nsys/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace stepscope {

std::string_view nsys_api_name(std::string_view name) {
  // The first number is a toolkit's version; the "_v2" of a function's own name stays.
  constexpr std::size_t kMinDigits = 4;
  const std::size_t suffix = name.rfind("_v");
  const bool versioned = suffix != name.npos && name.size() - suffix - 2 >= kMinDigits &&
                         name.find_first_not_of("0123456789", suffix + 2) == name.npos;
  return versioned ? name.substr(0, suffix) : name;
}

std::string nsys_copy_name(std::int64_t direction, std::optional<std::int64_t> from,
                           std::optional<std::int64_t> to) {
  // An array is device memory, and the last three are migrations of unified memory.
  constexpr auto kDirections =
      std::to_array<std::string_view>({"Unknown", "HtoD", "DtoH", "HtoD", "DtoH", "DtoD", "DtoD",
                                       "DtoD", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"});
  constexpr auto kMemories = std::to_array<std::string_view>(
      {"Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"});
  const auto pick = [](const auto& names, std::optional<std::int64_t> index) {
    return index >= 0 && index < std::ssize(names) ? names[*index] : "Unknown";
  };
  return fmt::format("Memcpy {} ({} -> {})", pick(kDirections, direction), pick(kMemories, from),
                     pick(kMemories, to));
}

NvtxRange parse_nvtx_range(std::string_view text) {
  constexpr std::string_view kSizes = ", sizes = ";
  const std::size_t sizes = text.find(kSizes);
  const std::size_t sequence = std::min(text.find(", seq = "), text.find(", stashed seq = "));
  const std::size_t end = std::min({sizes, sequence, text.find(", op_id = ")});
  NvtxRange range{.name = text.substr(0, end)};
  if (end == text.npos) return range;
  if (sequence != text.npos || range.name.find("::") != text.npos) range.kind = HostKind::Operator;
  if (sizes != text.npos) {
    range.shapes = text.substr(sizes + kSizes.size());
    range.shapes = range.shapes.substr(0, range.shapes.find(", input_op_ids"));
  }
  return range;
}

}  // namespace stepscope
