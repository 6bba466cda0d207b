#include "analyzer/rank/callers.h"

namespace stepscope {
namespace {

/// The profiler shortens the paths of installed packages, so a user's file shows by its absence
/// from those.
bool is_users_function(std::string_view name) {
  return name.find(".py(") != std::string_view::npos && !name.starts_with("torch/") &&
         name.find("-packages/") == std::string_view::npos &&
         name.find("/lib/python") == std::string_view::npos;
}

}  // namespace

SourceSite site_of(const Trace& trace, std::uint32_t row) {
  const std::uint32_t found = find_enclosing(trace.host, row, [&](std::uint32_t candidate) {
    const HostDetail* detail = trace.detail_of(candidate);
    return detail != nullptr && detail->file.valid();
  });
  if (found == kNoIndex) return {};
  const HostDetail& detail = *trace.detail_of(found);
  return {std::string(trace.strings[detail.file]), detail.line};
}

std::uint32_t enclosing_range(const Trace& trace, std::uint32_t row) {
  const HostEvents& host = trace.host;
  return find_enclosing(host, row, [&](std::uint32_t candidate) {
    if (host.kind[candidate] == HostKind::PythonFunction) {
      return is_users_function(name_of(trace, candidate));
    }
    return host.kind[candidate] == HostKind::Annotation && host.role[candidate] != HostRole::Step &&
           host.role[candidate] != HostRole::TensorRead;
  });
}

std::string_view name_of(const Trace& trace, std::uint32_t row) {
  return row == kNoIndex ? std::string_view() : trace.strings[trace.host.name[row]];
}

}  // namespace stepscope
